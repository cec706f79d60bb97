"""Excel and ODS workbooks. calamine reads the values, and `xlsx` and `ods` add what it omits."""
