/* Marks the training loop of a C or C++ program for stepscope. There is nothing to link (before
 * glibc 2.34, -ldl), and outside `stepscope record` each call only tests a pointer.
 *
 *   for (...) {
 *     stepscope_push("step");
 *     stepscope_push("data");      batch = next_batch();   stepscope_pop();
 *     stepscope_push("forward");   loss = model(batch);    stepscope_pop();
 *     stepscope_push("backward");  loss.backward();        stepscope_pop();
 *     stepscope_push("optimizer"); optimizer.step();       stepscope_pop();
 *     stepscope_pop();
 *   }
 *
 * Those five names have a meaning, and only "step" is needed. Any other name is shown as it is.
 * NVTX ranges with the same names do the same. */
#ifndef STEPSCOPE_H
#define STEPSCOPE_H

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Not for callers. Threads may race to fill `cache`, and all find the same address. */
static inline void* stepscope_find_(void** cache, const char* symbol) {
  void* found = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
  if (!found) {
    const char* path = getenv("STEPSCOPE_LIBRARY");
    void* library = path ? dlopen(path, RTLD_NOW) : NULL;
    found = library ? dlsym(library, symbol) : NULL;
    if (!found) found = (void*)cache;
    __atomic_store_n(cache, found, __ATOMIC_RELEASE);
  }
  return found == (void*)cache ? NULL : found;
}

/* Opens a range on the calling thread. The name is copied. */
static inline void stepscope_push(const char* name) {
  static void* cache;
  void* found = stepscope_find_(&cache, "stepscope_push_v1");
  void (*push)(const char*);
  memcpy(&push, &found, sizeof(push));
  if (push) push(name);
}

/* Closes the calling thread's innermost range. */
static inline void stepscope_pop(void) {
  static void* cache;
  void* found = stepscope_find_(&cache, "stepscope_pop_v1");
  void (*pop)(void);
  memcpy(&pop, &found, sizeof(pop));
  if (pop) pop();
}

#endif
