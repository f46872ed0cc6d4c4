#include "scratch.hpp"

#include <algorithm>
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

std::align_val_t alignment_of(std::size_t bytes) {
  return std::align_val_t{bytes >= kHugePage ? kHugePage : kCacheLine};
}

void release(Block block) { ::operator delete(block.data, alignment_of(block.bytes)); }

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
  const auto unit = static_cast<std::size_t>(alignment_of(bytes_));
  bytes_ = (bytes_ / unit + 1) * unit;
  data_ = static_cast<float*>(::operator new(bytes_, alignment_of(bytes_)));
#ifdef MADV_HUGEPAGE
  if (bytes_ >= kHugePage) madvise(data_, bytes_, MADV_HUGEPAGE);
#endif
}

Scratch::~Scratch() {
  if (bytes_ < kSmallestKept || bytes_ > kMostKept) {
    release({bytes_, data_});
    return;
  }
  const std::lock_guard lock(pool.mutex);
  pool.blocks.push_back({bytes_, data_});
  for (pool.bytes += bytes_; pool.bytes > kMostKept; pool.blocks.erase(pool.blocks.begin())) {
    pool.bytes -= pool.blocks.front().bytes;
    release(pool.blocks.front());
  }
}

}  // namespace t1moco
