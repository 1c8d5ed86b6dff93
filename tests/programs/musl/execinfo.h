/* musl has no such header. unwinder.c has the function. */
int backtrace(void **frames, int max);
