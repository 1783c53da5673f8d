"""`index64 check`: makes an operator out of a file and one call of a function in it."""
