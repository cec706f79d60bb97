"""Bitmaps with one bit per byte of a block, as little-endian uint64 words, so that an operation covers 64 bytes."""

import numpy as np

from evalcli._utils.arrays import Array, BoolArray, IntArray

WORD_BITS = 64


def mark_bytes(data: Array, value: int) -> Array:
    """Return the bitmap of `data == value`, padded with at least one word of zeros."""
    mask = np.empty((len(data) // WORD_BITS + 2) * WORD_BITS, bool)
    mask[len(data) :] = False
    np.equal(data, value, out=mask[: len(data)])
    return np.packbits(mask, None, "little").view("<u8")


def unpack_bitmap(bitmap: Array, size: int) -> BoolArray:
    """Return the first `size` bits of `bitmap` as a mask."""
    return np.unpackbits(bitmap.view(np.uint8), count=size, bitorder="little").view(bool)


def shift_forward(bitmap: Array, first_bit: int = 0) -> Array:
    """Return the bitmap whose bit i + 1 is bit i of `bitmap`, and whose bit 0 is `first_bit`."""
    shifted: Array = bitmap << 1
    shifted[1:] |= bitmap[:-1] >> (WORD_BITS - 1)
    shifted[0] |= first_bit
    return shifted


def compute_prefix_xor(bitmap: Array) -> Array:
    """Return the bitmap whose bit i is the XOR of bits 0 to i. It marks the ranges between pairs of set bits."""
    parity: Array = bitmap ^ (bitmap << 1)
    for shift in 2, 4, 8, 16, 32:
        parity ^= parity << shift
    parity[1:] ^= np.bitwise_xor.accumulate(parity.view(np.int64)[:-1] >> (WORD_BITS - 1)).view(np.uint64)
    return parity


def get_bit_length(bitmap: Array, size: int) -> int:
    """Return 1 + the index of the last set bit among the first `size`, or 0 if there is none."""
    word_index, bit_count = divmod(size, WORD_BITS)
    word = int(bitmap[word_index]) % (1 << bit_count)
    if not word:
        nonzero_indices = np.flatnonzero(bitmap[:word_index] != 0)
        if not len(nonzero_indices):
            return 0
        word_index = int(nonzero_indices[-1])
        word = int(bitmap[word_index])
    return word_index * WORD_BITS + word.bit_length()


def count_bits_before(bitmap: Array, indices: IntArray) -> IntArray:
    """Return the number of set bits before each of the bit `indices`."""
    word_indices = indices >> 6
    counts = np.bitwise_count(bitmap).astype(np.int64).cumsum().take(word_indices)
    counts -= np.bitwise_count(bitmap.take(word_indices) >> (indices & (WORD_BITS - 1)).view(np.uint64))
    return counts


def count_trailing_zeros(words: Array) -> IntArray:
    """Return the index of the lowest set bit of each of the unsigned `words`, or their width if there is none."""
    counts: IntArray = np.bitwise_count(~words & (words - 1))
    return counts


def get_windows(bitmap: Array, indices: IntArray) -> Array:
    """Return the 64 bits from each of the bit `indices` on."""
    word_indices = indices >> 6
    shifts = (indices & (WORD_BITS - 1)).view(np.uint64)
    windows = bitmap.take(word_indices, mode="clip")
    next_words = bitmap[1:].take(word_indices, mode="clip")
    windows >>= shifts
    next_words <<= WORD_BITS - shifts
    windows |= next_words
    return windows


def find_set_bits(bitmap: Array) -> IntArray:
    """Return the ascending indices of the set bits. If they are far apart, words of one bit each are searched."""
    for words in bitmap.view("<u4"), bitmap.view("<u2"), bitmap.view(np.uint8):
        indices: IntArray = (words != 0).nonzero()[0]
        nonzero_words = words.take(indices)
        if not (nonzero_words & (nonzero_words - 1)).any():
            indices *= 8 * words.itemsize
            indices += count_trailing_zeros(nonzero_words)
            return indices
    return unpack_bitmap(bitmap, WORD_BITS * len(bitmap)).nonzero()[0]
