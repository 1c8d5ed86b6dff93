# Functions, eval and pattern rules. With -n, no other process is run.
digits := 0 1 2 3 4 5 6 7 8 9
numbers := $(foreach a,$(digits),$(foreach b,$(digits),$(foreach c,$(digits),$a$b$c)))
define group
$1.a: $(addsuffix .o,$(addprefix $1-,$(sort $(filter %$2,$(wordlist 1,60,$(numbers))))))
	archive $$@ $$(patsubst %.o,%.member,$$^)
endef
all: $(numbers:=.a)
$(foreach n,$(numbers),$(eval $(call group,$n,$(if $(findstring 1,$n),3,7))))
%.o: %.c
	compile $< $(subst -,/,$(basename $@))
%.c:
	generate $@
