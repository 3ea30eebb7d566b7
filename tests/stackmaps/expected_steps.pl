# expected_steps.pl symbols table SITES: for each site that print-steps listed, the line that it
# should be, by the listings of llvm-nm and llvm-dwarfdump --eh-frame.
use strict;
use warnings;

my %special = (RBX => 3, RBP => 6, RSP => 7, RIP => 'return', WSP => 31, W30 => 'return');
sub number_of {
    my ($name) = @_;
    return $special{$name} // ($name =~ /^B(\d+)$/ ? 64 + $1 : $name =~ s/^[RW]//r);
}

my (%start_of, %rows_at, $rows);
while (<<>>) {
    if ($ARGV eq 'symbols') {
        $start_of{$2} = hex $1 if /^(\w+) [tT] (\w+)$/;
    } elsif ($ARGV eq 'table') {
        $rows = $rows_at{hex $1} = [] if /FDE .* pc=(\w+)\./;
        push @$rows, [hex $1, $2] if /^  0x(\w+): (CFA=.*)/;
    } else {
        my ($name, $pc) = split;
        my $start = $start_of{$name};
        my ($row) = map { $_->[1] } grep { $_->[0] < $start + $pc } reverse @{$rows_at{$start} // []};
        print("$name $pc unknown\n"), next unless $row;
        my ($base, $size) = $row =~ /^CFA=(\w+)\+(\d+)/ or die "cannot read $row";
        my %saved;
        $saved{number_of("$1")} = $2 while $row =~ /(\w+)=\[CFA(-\d+)\]/g;
        print "$name $pc CFA=", number_of($base), "+$size return=", delete $saved{return};
        print map({ " $_=$saved{$_}" } sort { $a <=> $b } keys %saved), "\n";
    }
}
