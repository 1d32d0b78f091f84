// Sets of CPUs and of nodes. Only the words between the lowest and the highest member are stored,
// so a narrow gang costs the same on 4,096 CPUs as on two.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <vector>

namespace psched {

// No CPU or node has a higher number. It bounds what a list from outside can make us allocate.
inline constexpr unsigned kMaxId = 65535;

template <class Tag>
class IdSet {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = unsigned;
    using difference_type = std::ptrdiff_t;
    using pointer = const unsigned*;
    using reference = unsigned;

    Iterator() = default;
    Iterator(const IdSet* set, unsigned word) : set_(set), word_(word), left_(set->word(word)) {}

    unsigned operator*() const { return word_ * kBits + std::countr_zero(left_); }
    Iterator& operator++() {
      left_ &= left_ - 1;
      while (left_ == 0 && word_ < set_->end_word()) left_ = set_->word(++word_);
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator&) const = default;

   private:
    const IdSet* set_ = nullptr;
    unsigned word_ = 0;
    std::uint64_t left_ = 0;
  };

  IdSet() = default;
  IdSet(std::initializer_list<unsigned> ids) {
    for (const unsigned id : ids) insert(id);
  }
  // From any range of ids.
  static IdSet of(const auto& ids) {
    IdSet set;
    for (const unsigned id : ids) set.insert(id);
    return set;
  }
  static IdSet range(unsigned first, unsigned last) {
    IdSet set;
    set.insert(first, last);
    return set;
  }

  Iterator begin() const { return {this, first_word_}; }
  Iterator end() const { return {this, end_word()}; }
  bool empty() const { return words_.empty(); }
  unsigned size() const {
    unsigned count = 0;
    for (const std::uint64_t bits : words_) count += std::popcount(bits);
    return count;
  }
  // From its lowest member to its highest. This, not size(), is what it costs to keep.
  unsigned span() const {
    return empty() ? 0 : end_word() * kBits - std::countl_zero(words_.back()) - *begin();
  }
  bool contains(unsigned id) const { return (word(id / kBits) & bit(id)) != 0; }
  bool includes(const IdSet& other) const {
    for (unsigned at = other.first_word_; at < other.end_word(); ++at) {
      if ((other.word(at) & ~word(at)) != 0) return false;
    }
    return true;
  }
  bool intersects(const IdSet& other) const {
    const unsigned stop = std::min(end_word(), other.end_word());
    for (unsigned at = std::max(first_word_, other.first_word_); at < stop; ++at) {
      if ((word(at) & other.word(at)) != 0) return true;
    }
    return false;
  }
  unsigned count_common(const IdSet& other) const {
    unsigned count = 0;
    const unsigned stop = std::min(end_word(), other.end_word());
    for (unsigned at = std::max(first_word_, other.first_word_); at < stop; ++at) {
      count += std::popcount(word(at) & other.word(at));
    }
    return count;
  }
  // The members that pass the test.
  IdSet where(const auto& test) const {
    IdSet kept = *this;
    for (unsigned at = first_word_; at < end_word(); ++at) {
      std::uint64_t passed = 0;
      for (std::uint64_t left = word(at); left != 0; left &= left - 1) {
        const unsigned id = at * kBits + std::countr_zero(left);
        if (test(id)) passed |= bit(id);
      }
      kept.words_[at - first_word_] = passed;
    }
    kept.trim();
    return kept;
  }

  void insert(unsigned id) {
    cover(id / kBits, id / kBits + 1);
    words_[id / kBits - first_word_] |= bit(id);
  }
  void insert(unsigned first, unsigned last) {
    if (first > last) return;
    cover(first / kBits, last / kBits + 1);
    for (unsigned at = first / kBits; at <= last / kBits; ++at) {
      std::uint64_t bits = UINT64_MAX;
      if (at == first / kBits) bits &= UINT64_MAX << (first % kBits);
      if (at == last / kBits) bits &= UINT64_MAX >> (kBits - 1 - last % kBits);
      words_[at - first_word_] |= bits;
    }
  }
  void erase(unsigned id) {
    if (!contains(id)) return;
    words_[id / kBits - first_word_] &= ~bit(id);
    trim();
  }
  IdSet& operator|=(const IdSet& other) {
    if (other.empty()) return *this;
    cover(other.first_word_, other.end_word());
    for (unsigned at = other.first_word_; at < other.end_word(); ++at) {
      words_[at - first_word_] |= other.word(at);
    }
    return *this;
  }
  IdSet& operator&=(const IdSet& other) {
    for (unsigned at = first_word_; at < end_word(); ++at) {
      words_[at - first_word_] &= other.word(at);
    }
    trim();
    return *this;
  }
  IdSet& operator-=(const IdSet& other) {
    const unsigned stop = std::min(end_word(), other.end_word());
    for (unsigned at = std::max(first_word_, other.first_word_); at < stop; ++at) {
      words_[at - first_word_] &= ~other.word(at);
    }
    trim();
    return *this;
  }
  friend IdSet operator|(IdSet left, const IdSet& right) { return std::move(left |= right); }
  friend IdSet operator&(IdSet left, const IdSet& right) { return std::move(left &= right); }
  friend IdSet operator-(IdSet left, const IdSet& right) { return std::move(left -= right); }
  bool operator==(const IdSet&) const = default;

 private:
  static constexpr unsigned kBits = 64;
  static constexpr std::uint64_t bit(unsigned id) { return std::uint64_t{1} << (id % kBits); }

  unsigned end_word() const { return first_word_ + static_cast<unsigned>(words_.size()); }
  std::uint64_t word(unsigned at) const {
    return at - first_word_ < words_.size() ? words_[at - first_word_] : 0;
  }
  void cover(unsigned first, unsigned stop) {
    if (words_.empty()) first_word_ = first;
    if (first < first_word_) {
      words_.insert(words_.begin(), first_word_ - first, 0);
      first_word_ = first;
    }
    if (stop > end_word()) words_.resize(stop - first_word_);
  }
  // Neither end word is ever zero, so equal sets have equal members.
  void trim() {
    while (!words_.empty() && words_.back() == 0) words_.pop_back();
    const auto lowest = std::find_if(words_.begin(), words_.end(), [](auto w) { return w != 0; });
    first_word_ = words_.empty() ? 0 : first_word_ + static_cast<unsigned>(lowest - words_.begin());
    words_.erase(words_.begin(), lowest);
  }

  unsigned first_word_ = 0;
  std::vector<std::uint64_t> words_;
};

using CpuSet = IdSet<struct CpuTag>;
using NodeSet = IdSet<struct NodeTag>;  // Of nids.
using NumaSet = IdSet<struct NumaTag>;

}  // namespace psched
