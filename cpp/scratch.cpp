#include "scratch.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace t1moco {
namespace {

constexpr std::size_t kCacheLine = 64, kHugePage = 2 << 20;
constexpr std::size_t kSmallestKept = 32 << 10, kMostKept = 96 << 20;

struct Block {
  std::size_t bytes;
  float* data;
};

struct Pool {
  std::mutex mutex;
  std::vector<Block> blocks;  // oldest first
  std::size_t bytes = 0;
};

// Never destroyed: Python may free an array after this library's statics are gone.
Pool& pool = *new Pool;

}  // namespace

Scratch::Scratch(std::size_t count) : bytes_(count * sizeof(float)) {
  if (bytes_ >= kSmallestKept) {
    const std::lock_guard lock(pool.mutex);
    // The latest block is the likeliest to be in cache.
    const auto found = std::find_if(pool.blocks.rbegin(), pool.blocks.rend(), [&](Block block) {
      return block.bytes >= bytes_ && block.bytes <= 2 * bytes_;
    });
    if (found != pool.blocks.rend()) {
      bytes_ = found->bytes, data_ = found->data;
      pool.bytes -= bytes_;
      pool.blocks.erase(std::next(found).base());
      return;
    }
  }
  const std::size_t alignment = bytes_ >= kHugePage ? kHugePage : kCacheLine;
  bytes_ = (bytes_ / alignment + 1) * alignment;
  data_ = static_cast<float*>(std::aligned_alloc(alignment, bytes_));
  if (!data_) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(data_, bytes_, MADV_HUGEPAGE);
#endif
}

Scratch::~Scratch() {
  if (bytes_ < kSmallestKept || bytes_ > kMostKept) {
    std::free(data_);
    return;
  }
  const std::lock_guard lock(pool.mutex);
  pool.blocks.push_back({bytes_, data_});
  for (pool.bytes += bytes_; pool.bytes > kMostKept; pool.blocks.erase(pool.blocks.begin())) {
    pool.bytes -= pool.blocks.front().bytes;
    std::free(pool.blocks.front().data);
  }
}

}  // namespace t1moco
