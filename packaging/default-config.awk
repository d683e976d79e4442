# Makes the packages' /etc/stib/stibd.toml from stibd.toml(5), which a test holds to the code.
BEGIN {
    print "## The settings of Stib's system service, each with its default. See stibd.toml(5)."
    print "## To change one, remove its #. Then run: systemctl reload stibd"
}
function finish_key() {
    if (key != "") print (key ~ / = / ? "#" key : "## " key " = ...")
    key = ""
}
{ gsub(/\\f[BIR]/, ""); gsub(/\\-/, "-") }
/^\.SH/ { finish_key(); is_settings = ($2 == "SETTINGS"); next }
!is_settings || /^\.\\"/ { next }
/^\.SS/ { finish_key(); print "\n" $2; next }
/^\.TP/ { finish_key(); print ""; is_key = 1; next }
is_key { key = $0; is_key = 0; next }
{ sub(/^\.[A-Z]+ ?/, ""); print "## " $0 }
