"""Replays events.csv, asserting the rules, and compares what follows with the other files."""

import math
from collections import defaultdict
from fractions import Fraction
from types import SimpleNamespace

from tests.checker.record import capacity


def seconds(work, speed):
    return max(1, math.ceil(work / speed - 1e-6))


class Replay:
    def __init__(self, record):
        self.record, self.rules, self.now = record, record.rules, 0
        self.placed, self.stays, self.holds, self.victims = {}, [], {}, []
        self.work_kept = defaultdict(float)
        self.ended = {}  # job: (status, time)
        self.begun, self.last_recall = set(), {}
        self.draining, self.down = {}, {}  # host: repair_after; host: (since, until)
        self.downtime = []
        self.outages = list(record.outages)

    def play(self):
        record = self.record
        for job in record.jobs.values():
            if not any(record.shape(job, pool) for pool in record.pools):
                self.ended[job.id] = "rejected", job.submit
        for event in record.events:
            assert self.now <= event.time <= record.end, event
            self.pass_time(event.time)
            getattr(self, f"on_{event.event}")(event)
        self.pass_time(record.end)
        assert not self.victims, "an eviction started no job"
        assert all(outage["at"] >= record.end for outage in self.outages), "an outage was skipped"
        for stay in list(self.placed.values()):
            self.stop(stay, "horizon")
        for host, (since, until) in self.down.items():
            assert until >= record.end, f"{host} was not repaired"
            self.downtime.append((host, since, record.end))
        self.compare_files()

    # What happens without a decision.

    def pass_time(self, time):
        while due := [(self.natural_end(stay), stay.job.id) for stay in self.placed.values()]:
            (when, ending), job = min(due)
            if when > time:
                break
            self.now = when
            self.stop(self.placed[job], ending)
        self.now = time

    def natural_end(self, stay):
        if self.rules.preemption and any(host in self.draining for host in stay.hosts):
            drained = max(self.now, stay.protected_until)
            if drained < stay.finish:
                return drained, "drained"
        return stay.finish, "finished"

    def stop(self, stay, ending):
        job = stay.job
        del self.placed[job.id]
        stay.end, stay.ended_by = self.now, ending
        for host in stay.hosts:
            if host in self.draining and not self.on_host(host):
                self.take_down(host, self.draining.pop(host))
        if self.now < stay.start:
            self.last_recall[job.id] = self.now  # it had not begun
            return
        self.stays.append(stay)
        self.begun.add(job.id)
        stay.kept = max(0, self.now - stay.start - self.rules.startup)
        if ending not in ("finished", "horizon"):
            stay.kept -= stay.kept % (self.rules.checkpoint_every or 1)
            if not job.resumable:
                stay.kept = 0
                self.ended[job.id] = "failed" if ending == "failed" else "preempted", self.now
        stay.work = stay.kept * stay.pool.speed
        if ending == "finished":
            stay.work = job.duration - self.work_kept[job.id]
            self.ended[job.id] = "finished", self.now
        self.work_kept[job.id] += stay.work

    def take_down(self, host, repair_after):
        since, until = self.down.get(host, (self.now, 0))
        self.down[host] = since, max(until, self.now + repair_after)

    # Rule 9.

    def on_fail(self, event):
        self.on_drain(event)
        for stay in self.on_host(event.hosts):
            self.stop(stay, "failed")

    def on_drain(self, event):
        outage, host = self.outages.pop(0), event.hosts
        assert (outage["at"], outage[event.event]) == (event.time, host)
        if self.on_host(host):
            self.draining[host] = max(self.draining.get(host, 0), outage["repair_after"])
        else:
            self.take_down(host, outage["repair_after"])

    def on_down(self, event):
        assert self.down[event.hosts][0] == event.time, event

    def on_repair(self, event):
        since, until = self.down.pop(event.hosts)
        assert until == event.time, event
        self.downtime.append((event.hosts, since, until))

    def is_up(self, host):
        return host not in self.down and host not in self.draining

    # Rule 7.

    def usage(self, branch):
        total = 0
        for stay in [*self.stays, *self.placed.values()]:
            if stay.job.funded and branch in dict(self.record.paths[stay.job.team]):
                end = self.now if stay.end is None else stay.end
                total += stay.gpus * max(0, end - max(stay.start, self.now - self.rules.window))
                if stay.end is None:
                    total += stay.gpus * max(0, stay.protected_until - max(self.now, stay.start))
        return total

    def outranks(self, team, other):
        for ours, theirs in zip(self.record.paths[team], self.record.paths[other], strict=False):
            if ours[0] != theirs[0]:
                first, second = (
                    Fraction(self.usage(name)) / weight if weight else math.inf
                    for name, weight in (ours, theirs)
                )
                return first < second
        return False

    def is_over(self, team):
        so_far = self.record.gpus * min(self.now, self.rules.window)
        # Shares are floats, so a team within a part in 10^12 of its share counts as at it.
        return self.usage(team) > self.record.shares[team] * so_far * (1 + Fraction(1, 10**12))

    # Rules 3, 4 and 5.

    def has_claim(self, job, victim):
        if not job.funded or not self.rules.preemption:
            return False
        if not victim.funded or self.rules.evictable == "any":
            return True
        if victim.team == job.team:
            return victim.priority < job.priority
        return self.is_over(victim.team) and self.outranks(job.team, victim.team)

    def on_evict(self, event):
        job, stay = self.record.jobs[event.by], self.placed[event.job]
        assert self.now >= stay.protected_until, f"{event}: the victim is protected"
        assert self.has_claim(job, stay.job), f"{event}: it may not evict this job"
        self.victims.append((event, stay))

    def on_dispatch(self, event):
        job, hosts, pool, each = self.check_request(event)
        victims = [stay for _, stay in self.victims]
        assert all((e.by, e.time) == (job.id, self.now) for e, _ in self.victims), event
        self.victims = []
        assert all(self.fits(host, each, victims) for host in hosts), f"{event}: no room"
        start = self.now + self.rules.dispatch_delay + bool(victims) * self.rules.eviction_delay
        working = start + self.rules.startup
        stay = SimpleNamespace(
            job=job,
            pool=pool,
            hosts=hosts,
            each=each,
            gpus=len(hosts) * each[0],
            start=start,
            end=None,
            finish=working + seconds(job.duration - self.work_kept[job.id], pool.speed),
            protected_until=working + self.record.protection(job) if job.funded else 0,
            estimated_end=math.inf,
        )
        if (left := (job.estimate or 0) - self.work_kept[job.id]) > 1e-6:
            stay.estimated_end = working + seconds(left, pool.speed)
        for host in hosts:
            assert self.hold_admits(stay, host), f"{event}: it would delay the hold"
        self.check_needless(event, stay, victims)
        for victim in victims:
            self.stop(victim, "evicted")
        self.placed[job.id] = stay

    def check_request(self, event):
        job, hosts = self.record.jobs[event.job], event.hosts.split("|")
        pool = self.record.pool_of[hosts[0]]
        assert job.submit <= self.now, f"{event}: it has not arrived"
        assert job.id not in self.placed and job.id not in self.ended, f"{event}: it is not waiting"
        assert self.give_up_time(job) >= self.now, f"{event}: it should have given up"
        assert all(self.record.pool_of[host] is pool and self.is_up(host) for host in hosts), event
        shape = self.record.shape(job, pool)
        assert shape and shape[0] == len(hosts) == len(set(hosts)), f"{event}: the wrong shape"
        return job, hosts, pool, shape[1]

    def check_needless(self, event, stay, victims):
        """With any one victim spared, the job fits nowhere in the pool that no other job holds."""
        _, held = self.holds.get(stay.pool.name, (None, []))
        hosts = [
            host
            for host, pool in self.record.pool_of.items()
            if pool is stay.pool and self.is_up(host) and (host not in held or host in stay.hosts)
        ]
        for spared in victims:
            others = [victim for victim in victims if victim is not spared]
            room = sum(self.fits(host, stay.each, others) for host in hosts)
            assert room < len(stay.hosts), f"{event}: {spared.job.id} is a needless victim"

    def on_host(self, host):
        return [stay for stay in self.placed.values() if host in stay.hosts]

    def fits(self, host, each, without):
        staying = [stay for stay in self.on_host(host) if not any(stay is s for s in without)]
        return all(
            each[k] + sum(stay.each[k] for stay in staying) <= limit + 1e-9
            for k, limit in enumerate(capacity(self.record.pool_of[host]))
        )

    def give_up_time(self, job):
        if job.patience is None or job.id in self.begun:
            return math.inf
        return max(job.submit + job.patience, self.last_recall.get(job.id, 0))

    # Rule 6.

    def on_hold(self, event):
        job, hosts, pool, _ = self.check_request(event)
        assert job.funded and pool.name not in self.holds, event
        assert all(holder is not job for holder, _ in self.holds.values()), event
        self.holds[pool.name] = job, hosts
        assert self.deadline(pool) == (math.inf if event.deadline is None else event.deadline), (
            event
        )

    def on_release(self, event):
        (pool,) = [name for name, (job, _) in self.holds.items() if job.id == event.job]
        del self.holds[pool]

    def clear_time(self, holder, stay):
        evictable = stay.protected_until if self.has_claim(holder, stay.job) else math.inf
        return max(self.now, min(stay.estimated_end, evictable))

    def gone_by(self, holder, host, time):
        stays = ((self.clear_time(holder, stay), stay) for stay in self.on_host(host))
        return [stay for clear, stay in stays if clear <= time and clear < math.inf]

    def deadline(self, pool):
        holder, hosts = self.holds[pool.name]
        each = self.record.shape(holder, pool)[1]
        times = {self.clear_time(holder, stay) for host in hosts for stay in self.on_host(host)}
        for time in sorted(times | {self.now}):
            if all(self.fits(host, each, self.gone_by(holder, host, time)) for host in hosts):
                return time
        return math.inf

    def hold_admits(self, stay, host):
        holder, hosts = self.holds.get(stay.pool.name, (None, []))
        if host not in hosts:
            return True
        deadline, clear = self.deadline(stay.pool), self.clear_time(holder, stay)
        both = [
            a + b for a, b in zip(stay.each, self.record.shape(holder, stay.pool)[1], strict=True)
        ]
        in_time = clear <= deadline and clear < math.inf
        return in_time or self.fits(host, both, self.gone_by(holder, host, deadline))

    # The other files.

    def compare_files(self):
        record = self.record
        ours = [(s.job.id, s.start, s.end, sorted(s.hosts), s.gpus, s.ended_by) for s in self.stays]
        theirs = [
            (s.job, s.start, s.end, sorted(s.hosts.split("|")), s.gpus, s.ended_by)
            for s in record.stays
        ]
        assert sorted(ours) == sorted(theirs), "runs.csv is not what the events lead to"
        self.stays_of = defaultdict(list)
        for stay in self.stays:
            self.stays_of[stay.job.id].append(stay)
        assert record.outcomes.keys() == record.jobs.keys()
        for job in record.jobs.values():
            stays, row = self.stays_of[job.id], record.outcomes[job.id]
            status = "running" if stays and stays[-1].ended_by == "horizon" else "waiting"
            if job.id not in self.ended and self.give_up_time(job) < record.end + (
                not record.horizon
            ):
                self.ended[job.id] = "gave_up", self.give_up_time(job)
            status, ended = self.ended.get(job.id, (status, None))
            assert row.status == status, (row, status)
            assert row.first_start == (stays[0].start if stays else None), row
            assert row.finish == (ended if status == "finished" else None), row
            assert row.preemptions == sum(stay.ended_by == "evicted" for stay in stays), row
            assert row.reason or status != "rejected", row
        if record.horizon is None:
            assert len(self.ended) == len(record.jobs), "the run stopped with jobs left"
        assert record.end == (record.horizon or max(time for _, time in self.ended.values()))
