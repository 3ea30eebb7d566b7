# From llvm-readobj's facts (see agrees_with_readobj.sh) to the units that we expect, one a line.
def lanes:
  if .[0] == "const" then []
  elif .[1] == "v128" then [[.[0], "ref", .[2], .[3]], [.[0], "ref", .[2] + 8, .[3]]]
  else [.[1] = "ref"] end;

def roots:
  [range(0; length; 2) as $i | [(.[$i] | lanes), (.[$i + 1] | lanes)] | transpose[]
   | .[0], (select(.[0] != .[1]) | ["derived", .[1], .[0]])] | unique;

def site:
  .locations[1:] as $all
  | {pc, extra: (.extra + .live_outs[1:])}
    + if $kind == "stackmap" then {flags: 0, frames: [$all], roots: null}
      else (3 + $all[2][2]) as $pairs
        | {flags: ($all[0][2] + 65536 * $all[1][2]), frames: [$all[3:$pairs]],
           roots: ($all[$pairs:] | roots)} end;

map(select(.pc) | site) as $sites
| foreach (.[] | select(.records)) as $function (0; . + $function.records;
    {frame_size: $function.frame_size, sites: $sites[. - $function.records:.]})
