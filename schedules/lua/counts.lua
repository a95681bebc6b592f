-- Counts firings by outcome, for each schedule and for all that there ever were.

local Rows = require('store/lua/rows')
local Schedules = require('schedules/lua/schedules')

local Counts = {}

local TOTALS = { key = 'schedule_totals', fields = { 'count' } }

function Counts.total(outcome) return (Rows.get(TOTALS, outcome) or { count = 0 }).count end

-- `outcome` is 'fired', 'skipped' or 'failed', which comes with its `cause`.
function Counts.add(row, outcome, cause)
  local total = Rows.get(TOTALS, outcome) or Rows.create(TOTALS, outcome, { count = 0 })
  total.count, row[outcome] = total.count + 1, (row[outcome] or 0) + 1
  row.skipping = outcome == 'skipped' or nil
  Schedules.set_error(row, cause)
end

return Counts
