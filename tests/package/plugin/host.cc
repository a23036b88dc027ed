// usage: host PLUGIN
// A thread records through the plugin, closes it, and then runs the library's thread-exit handler.

#include <dlfcn.h>

#include <cstdio>
#include <thread>

int main(int argc, char** argv) {
  void* const plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  if (plugin == nullptr) return 1;
  std::thread([plugin] {
    reinterpret_cast<void (*)()>(dlsym(plugin, "Record"))();
    dlclose(plugin);
  }).join();
  std::puts("the host lives");
}
