#include "coredump/blame/writes/library.h"

#include "common/array.h"

#include <stdio.h>
#include <string.h>

static const struct library_function functions[] = {
    {" memcpy memmove ", CONTENT_BYTES, 1, .source = 2, .size = 3, .result = RESULT_FIRST},
    {" mempcpy ", CONTENT_BYTES, 1, .source = 2, .size = 3, .result = RESULT_WITHIN_FIRST},
    {" memccpy ", CONTENT_BYTES, 1, .size = 4, .result = RESULT_WITHIN_FIRST},
    {" bcopy ", CONTENT_BYTES, 2, .source = 1, .size = 3},
    {" strncpy stpncpy ", CONTENT_BYTES, 1, .size = 3, .result = RESULT_FIRST},
    {" memset ", CONTENT_FILL, 1, .source = 2, .size = 3, .result = RESULT_FIRST},
    {" bzero explicit_bzero ", CONTENT_FILL, 1, .size = 2},
    {" strcpy ", CONTENT_STRING, 1, .source = 2, .result = RESULT_FIRST},
    {" stpcpy ", CONTENT_STRING, 1, .source = 2, .result = RESULT_WITHIN_FIRST},
    {" strcat ", CONTENT_STRING, 1, .source = 2, .result = RESULT_FIRST, .appends = 1},
    {" strncat ", CONTENT_STRING, 1, .size = 3, .result = RESULT_FIRST, .appends = 1},
    {" strlcpy strlcat strxfrm ", CONTENT_STRING, 1, .size = 3},
    {" strftime strftime_l strfmon getcwd gethostname getdomainname getlogin_r ", CONTENT_STRING, 1,
     .size = 2},
    {" readlink strerror_r xpg_strerror_r ttyname_r ptsname_r confstr ", CONTENT_STRING, 2,
     .size = 3},
    {" readlinkat inet_ntop ", CONTENT_STRING, 3, .size = 4},
    {" getwd ", CONTENT_STRING, .destination = 1},
    {" realpath ", CONTENT_STRING, .destination = 2},
    {" gets ", CONTENT_LINE, 1, .result = RESULT_FIRST},
    {" fgets fgets_unlocked ", CONTENT_LINE, 1, .size = 2, .result = RESULT_FIRST},
    {" sprintf vsprintf ", CONTENT_FORMAT, 1, .source = 2},
    {" snprintf vsnprintf ", CONTENT_FORMAT, 1, .source = 3, .size = 2},
    {" scanf ", CONTENT_FIELDS, .source = 1},
    {" fscanf sscanf ", CONTENT_FIELDS, .source = 2},
    {" fread fread_unlocked ", CONTENT_BYTES, 1, .size = 2, .count = 3},
    {" read pread pread64 recv recvfrom getdents64 swab ", CONTENT_BYTES, 2, .size = 3},
    {" getrandom getentropy arc4random_buf ", CONTENT_BYTES, 1, .size = 2},
    {" wcscpy wcscat wcsncpy wcsncat wmemcpy wmemmove wmemset fgetws ", CONTENT_BYTES, 1,
     .result = RESULT_FIRST},
    {" mbstowcs mbsrtowcs mbsnrtowcs wcstombs wcsrtombs wcsnrtombs swprintf vswprintf wcsftime "
     "wcpcpy wcpncpy ",
     CONTENT_BYTES, .destination = 1},
    {" iconv readv preadv recvmsg recvmmsg ioctl getsockopt getgroups getgrouplist epoll_wait "
     "backtrace syscall vscanf vfscanf vsscanf qsort "
     "pthread_create thrd_create clone makecontext fmemopen setvbuf setbuf setbuffer aio_read ",
     .content = CONTENT_UNKNOWN},

    // These write nothing, or little.
    {" strchr strrchr strchrnul strstr strcasestr strpbrk strtok strtok_r memchr memrchr rawmemchr "
     "memmem index rindex basename ",
     .result = RESULT_WITHIN_FIRST},
    {" abort exit _exit _Exit quick_exit err errx assert_fail stack_chk_fail stack_chk_fail_local "
     "chk_fail longjmp _longjmp siglongjmp pthread_exit cxa_throw cxa_rethrow _Unwind_Resume ",
     .result = RESULT_NEVER},
    // In a static program, nothing else tells these from the program's own functions.
    {" strlen strnlen strcmp strncmp strcasecmp strncasecmp strcoll memcmp bcmp strspn strcspn "
     "strdup strndup atoi atol atof strtol strtoul strtoll strtoull strtod printf fprintf dprintf "
     "vprintf vfprintf asprintf vasprintf puts fputs perror fwrite write send sendto open open64 "
     "fopen fopen64 stat stat64 lstat fstat access getenv system syslog free realloc sigaction "
     "_setjmp sigsetjmp time gettimeofday clock_gettime ",
     .content = CONTENT_NONE},
};

const struct library_function *library_function_find(const char *name) {
  char word[32];
  if (!*name || snprintf(word, sizeof word, " %s ", name) >= (int)sizeof word)
    return NULL;
  ARRAY_FOR_EACH (function, functions, ARRAY_LENGTH(functions))
    if (strstr(function->names, word))
      return function;
  return NULL;
}
