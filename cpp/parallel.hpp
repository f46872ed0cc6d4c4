// Runs a kernel's tasks on the allowed threads, with the best instruction set of this processor.
#pragma once

#include <algorithm>
#include <atomic>
#include <thread>
#include <type_traits>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace t1moco {

inline int default_thread_count() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return static_cast<int>(std::max(1u, std::thread::hardware_concurrency()));
#endif
}

inline bool has_avx2() {
#ifdef __x86_64__
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

inline std::atomic<int> thread_count{default_thread_count()};
inline std::atomic<bool> use_avx2{has_avx2()};
// GCC's OpenMP waits for ever in a forked child, for threads that were not copied.
inline std::atomic<bool> forked{false};

// `flatten` inlines all that a task calls, so one source is compiled once per instruction set.
template <class Task>
__attribute__((flatten)) void run_portable(const Task& task, int index) {
  task(index);
}

#ifdef __x86_64__
template <class Task>
__attribute__((flatten, target("avx2,fma"))) void run_avx2(const Task& task, int index) {
  task(index);
}
#endif

template <class Task>
auto best_runner() {
#ifdef __x86_64__
  if (use_avx2) return run_avx2<Task>;
#endif
  return run_portable<Task>;
}

// Each task writes only its own output, so results do not depend on the number of threads.
template <class Task>
void parallel_for(int count, const Task& task) {
  const auto run = best_runner<Task>();
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic) \
    num_threads(thread_count.load()) if (count > 1 && !forked)
#endif
  for (int index = 0; index < count; ++index) run(task, index);
}

// As above, with one `task(begin, end)` per thread. A thread gets the same range in every call, and
// so finds its data in its own cache.
template <class Task>
void parallel_ranges(int count, const Task& task) {
  const int parts = std::min(count, thread_count.load());
  const auto range = [&](int part) { task(part * count / parts, (part + 1) * count / parts); };
  const auto run = best_runner<std::decay_t<decltype(range)>>();
#ifdef _OPENMP
#pragma omp parallel for schedule(static) num_threads(thread_count.load()) if (parts > 1 && !forked)
#endif
  for (int part = 0; part < parts; ++part) run(range, part);
}

// As above, where cores may differ in speed: a thread that has done its range helps with the
// others. Each runs `task(take)`, and `take(index)` gives it the next index or else false.
template <class Task>
void parallel_shared(int count, const Task& task) {
  struct alignas(128) Cursor {
    std::atomic<int> next;
  };
  const int parts = std::min(count, thread_count.load());
  std::vector<Cursor> cursors(parts);
  for (int part = 0; part < parts; ++part) cursors[part].next = part * count / parts;
  parallel_ranges(parts, [&](int own, int) {
    int turn = 0;
    task([&](int& index) {
      for (; turn < parts; ++turn) {
        const int part = (own + turn) % parts;
        if ((index = cursors[part].next++) < (part + 1) * count / parts) return true;
      }
      return false;
    });
  });
}

}  // namespace t1moco
