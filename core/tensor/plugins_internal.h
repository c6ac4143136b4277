/* Finding the libraries that are opened at run time. */
#ifndef JO_PLUGINS_INTERNAL_H
#define JO_PLUGINS_INTERNAL_H

/* The path in this environment variable, or else that of the file beside this library; NULL if
 * there is none. It lasts until the next call. */
const char *jo_plugin_path(const char *variable, const char *file);

#endif
