#include "coredump/cli/privileges.h"

#include "common/array.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/types.h>
#include <unistd.h>

enum {
  NO_GROUP = 65534 // for a UID that has no account, as in a container
};

// The largest ID is left out, since to the kernel it means "no change".
static bool parse_id(const char *text, id_t *id) {
  char *end;
  unsigned long long number = strtoull(text, &end, 10);
  *id = (id_t)number;
  return end != text && !*end && number < UINT32_MAX;
}

static bool find_user(const char *name, uid_t *uid, gid_t *gid, struct error *error) {
  bool numeric = parse_id(name, uid);
  const struct passwd *account = numeric ? getpwuid(*uid) : getpwnam(name);
  if (!account && !numeric)
    return error_set(error, ERROR_ABSENT, "there is no user \"%s\"; give a name or a UID", name);
  *uid = account ? account->pw_uid : *uid;
  *gid = account ? account->pw_gid : NO_GROUP;
  return true;
}

static bool find_group(const char *name, gid_t *gid, struct error *error) {
  if (parse_id(name, gid))
    return true;
  const struct group *group = getgrnam(name);
  if (!group)
    return error_set(error, ERROR_ABSENT, "there is no group \"%s\"; give a name or a GID", name);
  *gid = group->gr_gid;
  return true;
}

bool privileges_drop(const char *identity, struct error *error) {
  const char *colon = strchrnul(identity, ':');
  AUTO_FREE char *user = strndup(identity, (size_t)(colon - identity));
  uid_t uid;
  gid_t gid;
  if (!user)
    return error_no_memory(error);
  if (!find_user(user, &uid, &gid, error) || (*colon && !find_group(colon + 1, &gid, error)))
    return false;
  // Not dumpable, because the core may hold what a setuid program knew and this user may not.
  if ((geteuid() == 0 && setgroups(0, NULL) != 0) || setresgid(gid, gid, gid) != 0 ||
      setresuid(uid, uid, uid) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_DUMPABLE, 0) != 0)
    return error_set(error, ERROR_SYSTEM, "cannot become that user: %s; only root can",
                     strerror(errno));
  return true;
}
