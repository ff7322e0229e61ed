std = 'lua51+lua54'
read_globals = { 'redis', 'KEYS', 'ARGV' }
max_line_length = 100
