// Preloaded into debuginfod, which has no option to listen on loopback alone.
#include <dlfcn.h>
#include <netinet/in.h>

int bind(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len) {
  int (*real_bind)(int, const void *, socklen_t) = dlsym(RTLD_NEXT, "bind");
  if (addr.__sockaddr__->sa_family == AF_INET) {
    struct sockaddr_in narrowed = *addr.__sockaddr_in__;
    narrowed.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return real_bind(fd, &narrowed, sizeof narrowed);
  }
  if (addr.__sockaddr__->sa_family == AF_INET6) {
    struct sockaddr_in6 narrowed = *addr.__sockaddr_in6__;
    narrowed.sin6_addr = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    return real_bind(fd, &narrowed, sizeof narrowed);
  }
  return real_bind(fd, addr.__sockaddr__, len);
}
