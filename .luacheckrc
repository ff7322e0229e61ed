std = 'lua51+lua54'
read_globals = { 'redis', 'KEYS', 'ARGV' }
max_line_length = 100
-- A file that is included within a function has parameters with the same names as that one's.
ignore = { '431', '432', '211/FORMAT' }
