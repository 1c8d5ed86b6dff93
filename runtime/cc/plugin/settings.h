/* What shstk-cc's linker tells its plugin, through the environment. */
#ifndef RUNTIME_CC_PLUGIN_SETTINGS_H
#define RUNTIME_CC_PLUGIN_SETTINGS_H

#define PLUGIN_ENV_REAL "SHSTK_CC_PLUGIN"     /* the path of LLVM's plugin */
#define PLUGIN_ENV_OBJECTS "SHSTK_CC_OBJECTS" /* the objects' paths, one on a line */

#endif
