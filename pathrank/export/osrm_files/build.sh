#!/bin/sh
# Written by `pathrank export osrm`. Makes roads.osrm, which `osrm-routed --algorithm mld roads.osrm` serves.
set -eu
cd -- "$(dirname -- "$0")"
osrm-extract --profile profile.lua roads.osm.pbf
osrm-partition roads.osrm
osrm-customize --turn-penalty-file turns.csv roads.osrm
