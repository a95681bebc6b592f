-- Ends of attempts. Each releases what its claim charged. An outcome for a job that is no longer the worker's is
-- ignored.
--
-- An outcome is { id, kind }, and any of error, delay (ms), tokens (those really used), pause, solo, reached (the size
-- for its next start), and what features add. Its kinds are those of core/outcome_kind.hpp:
--   succeeded     the job is done                     dead    the job is given up
--   failed        it is tried again after `delay`     later   the same, and it uses no attempt
--   interrupted   it waits again, with no attempt used
--   died          an interruption that the job may have caused; see jobs/lua/suspects.lua
--   unstarted     as if it had never been claimed
-- A failure that is `handled` is a framework's to try again, so the job ends in the state `failed`.

local Accounts = require('budgets/lua/accounts')
local Answers = require('jobs/lua/answers')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local History = require('jobs/lua/history')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Reconsider = require('jobs/lua/reconsider')
local Retention = require('jobs/lua/retention')
local Running = require('jobs/lua/running')
local Suspects = require('jobs/lua/suspects')
local Window = require('budgets/lua/window')
local Workers = require('jobs/lua/workers')

local Outcomes = {}

local STAMP_LENGTH, BRACE = Job.STAMP_LENGTH, Job.BRACE

-- The cause of an interruption goes into the history, but is no error of the job's.
local IS_JOBS_OWN = { failed = true, dead = true, later = true }

local function release(job, outcome)
  local ticket, extras = job.ticket, job.extras
  local tokens, unstarted = extras.tokens or ticket.tokens, outcome.kind == 'unstarted'
  local more_tokens = (unstarted and 0 or outcome.tokens or tokens) - tokens
  local accounts, charged = Running.accounts(job)
  for i, account in ipairs(accounts) do
    Accounts.release(account, 1, extras.cost or ticket.cost)
    if account.windows and i <= charged and (unstarted or more_tokens ~= 0) then
      Window.correct(account, ticket.at, unstarted and -1 or 0, more_tokens)
      if unstarted or more_tokens < 0 then Accounts.open_up(account) end
    end
  end
  extras.also, extras.progress = nil, nil -- only a running job has these; see jobs/lua/running.lua
  if extras.suspects then Suspects.release(job, outcome.kind) end
  Running.remove(job)
  if outcome.pause then
    local provider = Accounts.provider(job.route, ticket.groups.own)
    Accounts.pause_for(provider, math.max((provider.paused_until or 0) - Clock.steady, outcome.delay + 1))
  end
end

local AFTER = { unstarted = Jobs.enqueue }

function AFTER.succeeded(job, _, result)
  job.extras.error = nil
  Jobs.finish(job, 'succeeded', result)
end

function AFTER.failed(job, outcome)
  Job.count(job, 'attempts')
  if outcome.handled then Jobs.finish(job, 'failed', '') else Jobs.delay(job, outcome.delay) end
end

function AFTER.dead(job)
  Job.count(job, 'attempts')
  Jobs.finish(job, 'dead', '')
end

function AFTER.later(job, outcome)
  Job.count(job, 'laters')
  job.extras.put_off_at = job.extras.put_off_at or Call.now
  Jobs.delay(job, outcome.delay)
end

function AFTER.interrupted(job, outcome)
  Job.count(job, 'interruptions')
  if outcome.solo then job.extras.solo = job.extras.solo or 'process' end
  Jobs.delay(job, 0)
end

function AFTER.died(job, outcome)
  Job.count(job, 'interruptions')
  local guilt = Suspects.blame(job, outcome.victims)
  if not guilt then return Jobs.delay(job, 0) end
  job.extras.error = guilt
  Jobs.finish(job, 'dead', '')
end

-- For a job that is in `running`. An outcome of the kind `died` needs `victims`, how many jobs died together.
function Outcomes.apply(job, outcome, result)
  release(job, outcome)
  if job.is_cancelled then return Hooks.process_gone.run(job, outcome) end
  local kind, extras = outcome.kind, job.extras
  if kind ~= 'succeeded' and kind ~= 'unstarted' then History.add(job, kind, outcome.error) end
  extras.error, extras.reached = IS_JOBS_OWN[kind] and outcome.error or extras.error, outcome.reached or extras.reached
  if not Hooks.attempt_ended.first(job, outcome) then AFTER[kind](job, outcome, result) end
end

-- Releases so many jobs of the ticket from the accounts that it has in common with others, or else from the rest.
local function release_plain(ticket, count, is_shared)
  local accounts, cost = Running.charged(ticket), count * ticket.cost
  local shared = ticket.route.provider_group and 2 or 2 + #ticket.groups
  for i = is_shared and 1 or shared + 1, is_shared and shared or #accounts do
    Accounts.release(accounts[i], count, cost)
  end
end

-- `arguments` has STAMP RESULT pairs from `first` on; `notes` the outcomes of those that have more to say, by stamp.
-- This is the hot path, where each new string counts: a plain job is never taken apart, and the jobs of one claim are
-- released together.
function Outcomes.successes(worker, arguments, first, notes)
  if not arguments[first] then return end
  local meta, keeps, byte, look_up = Call.meta, Retention.keeps(), string.byte, Running.look_up
  local plain, seen, last, of_lane, of_claim, ending = {}, {}, nil, 0, 0, nil
  for i = first, #arguments, 2 do
    local stamp, result = arguments[i], arguments[i + 1]
    local ticket, entry = look_up(stamp)
    if ticket and ticket.worker == worker and not seen[stamp] then
      if byte(entry, STAMP_LENGTH + 1) == BRACE or notes and notes[stamp]
        or meta.awaited > 0 and Answers.is_awaited(stamp .. ticket.route.tag) then
        Outcomes.apply(Running.job(ticket, entry), notes and notes[stamp] or { kind = 'succeeded' }, result)
      else
        if last and ticket ~= last then
          release_plain(last, of_lane)
          of_lane = 0
          if ticket.start ~= last.start or ticket.route.set ~= last.route.set then
            release_plain(last, of_claim, true)
            of_claim, ending = 0, nil
          end
        end
        last, of_lane, of_claim, plain[#plain + 1], seen[stamp] = ticket, of_lane + 1, of_claim + 1, stamp, true
        ending = ending or History.success(ticket)
        if keeps then Retention.keep(stamp, 'succeeded', ticket.route, entry, result, ending) end
      end
    end
  end
  if not last then return end
  release_plain(last, of_lane)
  release_plain(last, of_claim, true)
  Running.delete(plain)
  Workers.hold(worker, -#plain)
  meta.running, meta.succeeded = meta.running - #plain, meta.succeeded + #plain
end

function Outcomes.others(worker, outcomes)
  local paused = false
  for _, outcome in ipairs(outcomes) do
    local job = Running.get(outcome.id)
    if job and job.ticket.worker == worker then
      -- A worker reports a death only when its supervisor has died.
      if outcome.kind == 'died' then outcome.victims = Suspects.count_victims_of_host(job.ticket.supervisor) end
      Outcomes.apply(job, outcome)
      paused = paused or outcome.pause
    end
  end
  if paused then Reconsider.reservations() end
end

return Outcomes
