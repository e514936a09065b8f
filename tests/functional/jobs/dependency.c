/* A library that plugin.c needs, built in several versions. */
int get_dependency_version(void) { return VERSION; }
