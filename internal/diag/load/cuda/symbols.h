// Calls into a library that is loaded at run time. Each takes a list of X(name, parameters, arguments).
#pragma once
#include <dlfcn.h>
#include <stddef.h>

// Go cannot call a C function pointer, so each has a function of its own name. All return an enum.
// The pointers are weak so that the package's files share them.
#define WRAP(name, parameters, arguments)                                                \
  __attribute__((weak, visibility("hidden"))) unsigned int(*name##_pointer) parameters; \
  static inline unsigned int name parameters { return name##_pointer arguments; }

#define FIND(name, parameters, arguments) \
  if (!(name##_pointer = dlsym(library, #name))) return dlerror() ?: #name " is missing";

// A loader returns NULL, or why the file will not do.
#define LOADER(loader, CALLS)                            \
  static inline const char *loader(const char *path) {   \
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL); \
    if (!library) return dlerror();                      \
    CALLS(FIND)                                          \
    return NULL;                                         \
  }
