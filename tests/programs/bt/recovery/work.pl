# Hashes, sorts with callbacks, patterns with code, eval, formats and objects, for ever.
use strict;
use warnings;

package Point;
use overload '+' => sub { Point->new($_[0]{x} + $_[1]{x}) }, '""' => sub { "<$_[0]{x}>" };
sub new { return bless { x => $_[1] }, $_[0] }
sub DESTROY { $Point::gone++ }

package main;
for (my $round = 0; ; $round++) {
    my %count;
    $count{ sprintf '%x-%s', $_ * 7919 % 1009, 'k' x ($_ % 7) }++ for 1 .. 400;
    my $text = join ' ', sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count;
    $text =~ s/([0-9a-f]+)-(k*)/hex($1) * length($2) . '.5'/ge;
    my @fields = map { unpack 'A3 A*', pack 'A3 d', $_, $_ } split ' ', $text;
    (eval "sub { my \@a = grep { /^$_\\d+(x|y)?/ } \@_; scalar \@a }")->(@fields[0 .. 9]) for 1 .. 30;
    my $sum = Point->new(0);
    $sum = $sum + Point->new($_) for 1 .. 200;
    print "$round $sum\n";
}
