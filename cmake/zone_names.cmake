# Sets `zone_names` to the names of the zones and links in the file TZDATA, with a space on either side of each.
file(STRINGS ${TZDATA} zone_names REGEX "^[ZL] ")
list(TRANSFORM zone_names REPLACE "^Z ([^ ]+).*" "\\1")
list(TRANSFORM zone_names REPLACE "^L [^ ]+ " "")
list(JOIN zone_names " " zone_names)
set(zone_names " ${zone_names} ")
