# Like the other build files here, this knows nothing of shstk.
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g

all: app plugin.so

app: main.o libarchive.a liblibrary.so
	$(CC) $(CFLAGS) $(LDFLAGS) main.o -L. -larchive -llibrary -Wl,-rpath,'$$ORIGIN' -o $@

whole: main.o plugin.o libarchive.a library.o
	$(CXX) $(CXXFLAGS) $(LDFLAGS) $^ -o $@

libarchive.a: archive.o
	$(AR) rcs $@ $^

liblibrary.so: library.o
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -shared -Wl,-z,defs $^ -o $@

plugin.so: plugin.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ -o $@

library.o plugin.o: PIC = -fPIC

%.o: %.c
	$(CC) $(CPPFLAGS) $(CFLAGS) $(PIC) -MMD -c $< -o $@

%.o: %.cc
	$(CXX) $(CPPFLAGS) $(CXXFLAGS) $(PIC) -MMD -c $< -o $@

clean:
	rm -f app whole *.[ado] *.so

-include *.d
