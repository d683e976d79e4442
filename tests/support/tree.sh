#!/bin/sh
# Starts five processes that try to outlive their parent, and lists their pids in ~/$1.
# If $2 is `hang`, the script then keeps running.
list=$HOME/$1
stay="echo \$\$ >>'$list.part'; exec sleep 600"
: >"$list.part"
setsid sh -c "$stay" &
nohup sh -c "$stay" >/dev/null 2>&1 &
(sh -c "$stay" &)
(setsid sh -c "(sh -c \"\$0\" &)" "$stay" &)
sh -c "trap '' TERM HUP; $stay" &
until [ "$(wc -l <"$list.part")" -eq 5 ]; do sleep 0.01; done
mv "$list.part" "$list"
[ "${2:-}" != hang ] || exec sleep 600
