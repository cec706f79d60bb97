"""Delimited text. `tokenizer.tokenize_block` splits the blocks of `blocks.iter_row_blocks` into fields."""
