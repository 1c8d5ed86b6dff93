// Preloaded into debuginfod, which has no option to listen on loopback alone.
#include <dlfcn.h>
#include <netinet/in.h>

int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t length) {
  int (*real_bind)(int, const void *, socklen_t) = dlsym(RTLD_NEXT, "bind");
  if (address.__sockaddr__->sa_family == AF_INET) {
    struct sockaddr_in narrowed = *address.__sockaddr_in__;
    narrowed.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return real_bind(socket, &narrowed, sizeof narrowed);
  }
  if (address.__sockaddr__->sa_family == AF_INET6) {
    struct sockaddr_in6 narrowed = *address.__sockaddr_in6__;
    narrowed.sin6_addr = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    return real_bind(socket, &narrowed, sizeof narrowed);
  }
  return real_bind(socket, address.__sockaddr__, length);
}
