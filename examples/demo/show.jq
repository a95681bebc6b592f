# Turns the JSON of `queue status` and `queue job` into the demo's lines.

def fill($text; $count): [range($count) | $text] | join("");
def left($width): . + fill(" "; $width - length);
def right($width): tostring | fill(" "; $width - length) + .;
def bar($used; $most): fill("█"; $used) + fill("░"; $most - $used) + " \($used)/\($most)";

def workers: [.supervisors[].workers[]] | length;
def archiving: .groups.archive.running // 0;
def cost: .queues.default.cost_units // 0;

def progress:
  (bar(workers; 6) | left(13)) + (bar(archiving; 4) | left(16)) + (bar(cost; 10) | left(19))
  + (.jobs.waiting | right(8)) + (.jobs.succeeded | right(6));

def peaks:
  "Most seen at once: \(map(workers) | max) of 6 workers, \(map(archiving) | max) of 4 archive jobs, "
  + "\(map(cost) | max) of 10 cost units.";

def savings:
  map(.result | rtrimstr("\n") | split(" ") | map(tonumber))
  | "Compressed \(length) files from \(map(.[0]) | add) bytes to \(map(.[1]) | add).";
