# Errors, signals, subprocesses and a failing library load.
open my $maps, '<', '/proc/self/smaps';
open my $proof, '>&=', 3;
print {$proof} grep /^VmFlags:.* ss /, <$maps>;
$| = 1;
sub descend { $_[0] ? descend($_[0] - 1) : die "deep\n" }
eval { descend(50) };
print "caught $@";
eval { my @sorted = sort { die "in sort\n" } 1, 2 };
print "caught $@";
eval { local $SIG{USR1} = sub { die "signal\n" }; kill USR1 => $$; 1 while 1 };
print "caught $@";
print "child said ", `echo hello`;
print "status ", system('exit 3') >> 8, "\n";
DynaLoader::boot_DynaLoader('DynaLoader');
print "load failed\n" unless DynaLoader::dl_load_file('/no/such/library.so', 0);
END { print "end\n" }
exit 4;
