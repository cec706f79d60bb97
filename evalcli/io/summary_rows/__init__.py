"""Detection of rows whose target or weight is a sum or a mean of other rows.

The first row and the last eight are screened. A sum of the others to four significant digits is a summary by itself.
Any other sum, subtotal or mean needs a keyword that is not a category of its column. Values are tested before
keywords, since those need a second read of the file.
"""
