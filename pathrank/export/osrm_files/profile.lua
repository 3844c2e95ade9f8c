-- Written by `pathrank export osrm`. The speeds and costs are tags of the ways in roads.osm.pbf.

api_version = 4

function setup()
  return {
    properties = {
      weight_name = 'preference',
      weight_precision = 1,
      max_speed_for_map_matching = 180 / 3.6,
      continue_straight_at_waypoint = true,
      use_turn_restrictions = true,
      process_call_tagless_node = false,
    },
    restrictions = { 'motorcar' },
  }
end

function process_way(profile, way, result)
  for _, direction in ipairs({ 'forward', 'backward' }) do
    local speed = tonumber(way:get_value_by_key(direction .. '_km_h') or '')
    result[direction .. '_mode'] = speed and mode.driving or mode.inaccessible
    if speed then
      result[direction .. '_speed'] = speed
      result[direction .. '_rate'] = tonumber(way:get_value_by_key(direction .. '_rate'))
    end
  end
  result.name = way:get_value_by_key('name') or ''
  result.is_startpoint = way:get_value_by_key('snap') ~= 'no'
end

return {
  setup = setup,
  process_way = process_way,
  process_node = function() end,
  process_turn = function() end, -- turns.csv has their costs and delays
}
