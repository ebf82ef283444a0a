"""Replays events.csv, asserting the rules, and compares what follows with the other files."""

import heapq
import itertools
import math
from collections import defaultdict

from tests.checker.limits import count_together
from tests.checker.predictions import work_left
from tests.checker.progress import Progress, seconds
from tests.checker.usage import Usage


class Stay:
    """A job's time on its hosts, from its dispatch. `each` is what it takes of each of them."""

    def __init__(self, record, progress, hosts, each, dispatched, estimated_end):
        self.job, self.pool, self.start = progress.job, progress.pool, progress.start
        self.progress, self.hosts, self.each = progress, hosts, each
        self.dispatched, self.estimated_end, self.end = dispatched, estimated_end, None
        self.parts, self.gpu = len(hosts) * each[0], None
        self.gpus = self.parts / record.unit
        protected_until = progress.working + record.protection(self.job)
        self.protected_until = protected_until if self.job.funded else 0


class Replay:
    def __init__(self, record):
        self.record, self.rules, self.now = record, record.rules, 0
        self.placed, self.stays, self.holds, self.victims = {}, [], {}, []
        self.work_kept, self.emptied = defaultdict(float), []
        self.ended = {}  # job: (status, time)
        self.begun, self.last_stop, self.queued_since, self.seated = set(), {}, {}, {}
        self.draining, self.down = {}, {}  # host: repair_after; host: (since, until)
        self.evicting, self.draining_since, self.downtime, self.visits = set(), {}, [], []
        self.outages = list(record.outages)
        self.placements = []  # every stay, begun or not
        self.on_host = {host: [] for host in record.pool_of}
        self.ends = []  # a heap of (time, place in `placements`), of which some are out of date
        self.usage = Usage(record)

    def play(self):
        record = self.record
        for job in record.jobs.values():
            if self.takes_seat(job):
                continue
            if not job.shapes:
                self.ended[job.id] = "rejected", job.submit
        for event in record.events:
            assert self.now <= event.time <= record.end, event
            self.pass_time(event.time)
            getattr(self, f"on_{event.event}")(event)
        self.pass_time(record.end)
        assert not self.victims, "an eviction started no job"
        self.skip_needless_visits(record.end)
        assert all(outage["at"] >= record.end for outage in self.outages), "an outage was skipped"
        for stay in list(self.placed.values()):
            self.stop(stay, "horizon")
        for host, (since, until) in self.down.items():
            assert until >= record.end, f"{host} was not repaired"
            self.downtime.append((host, since, record.end))
        self.compare_files()
        self.withheld = list(self.find_withheld())

    # What happens without a decision.

    def takes_seat(self, job):
        blockable = job.after or job.begin is not None or job.until is not None
        if job.kind != "interactive" or job.busy != 0 or blockable:
            return False
        if sum(until > job.submit for until in self.seated.values()) == self.record.seats:
            return False
        limit = job.time_limit or math.inf
        self.seated[job.id] = end = job.submit + min(job.duration, limit)
        if end <= self.record.end:
            self.ended[job.id] = "failed" if limit < job.duration else "finished", end
        return True

    def eligible(self, job):
        """When nothing blocks a job any longer, as far as is known by now."""
        if not job.after:
            return max(job.submit, job.begin or 0)
        ends = [self.ended.get(name, (None, None)) for name in job.after]
        if any(status != "finished" for status, _ in ends):
            return math.inf
        return max(job.submit, job.begin or 0, *(time for _, time in ends))

    def pass_time(self, time):
        while self.ends and self.ends[0][0] <= time:
            expected, number = heapq.heappop(self.ends)
            if (stay := self.placements[number]).end is None:
                when, ending = self.natural_end(stay)
                if when == expected:
                    self.now = when
                    self.stop(stay, ending)
        self.now = time

    def expect_end(self, stay):
        """Called whenever its natural end may have moved."""
        heapq.heappush(self.ends, (self.natural_end(stay)[0], stay.number))

    def natural_end(self, stay):
        evicting = not self.evicting.isdisjoint(stay.hosts)
        if evicting and self.rules.preemption and not stay.job.pinned:
            drained = max(self.now, stay.protected_until)
            if drained < stay.progress.end[0]:
                return drained, "drained"
        return stay.progress.end

    def stop(self, stay, ending):
        job = stay.job
        del self.placed[job.id]
        for host in stay.hosts:
            self.on_host[host].remove(stay)
        stay.end, stay.ended_by, self.last_stop[job.id] = self.now, ending, self.now
        for account in self.usage.charged_for(stay):
            account.end(stay)
        for host in stay.hosts:
            if host in self.draining and not self.on_host[host] and ending != "horizon":
                self.evicting.discard(host)
                self.take_down(host, self.draining.pop(host))
        if stay.pool.time_slices and ending != "horizon":
            self.share_gpu(stay)
        if self.now < stay.start:
            return  # it had not begun
        self.stays.append(stay)
        self.begun.add(job.id)
        self.queued_since[job.id] = self.now
        stay.kept = stay.progress.kept(self.now, ending)
        stay.worked = stay.progress.worked(stay.kept)
        stay.work = stay.progress.work if ending == "finished" else stay.progress.done(stay.worked)
        self.work_kept[job.id] += stay.work
        if ending in ("finished", "retired"):
            self.ended[job.id] = "finished", self.now
        elif ending in ("out_of_memory", "time_limit"):
            self.ended[job.id] = "failed", self.now
        elif ending != "horizon" and not job.resumable:
            self.ended[job.id] = "failed" if ending == "failed" else "preempted", self.now

    def on_gpu(self, host, gpu):
        stays = [stay for stay in self.on_host[host] if stay.gpu == gpu]
        return stays, sum(round(1000 * stay.job.gpus) for stay in stays) / 1000

    def share_gpu(self, changed):
        stays, load = self.on_gpu(changed.hosts[0], changed.gpu)
        for stay in stays:
            stay.progress.set_speed(self.now, self.record.speed(stay.job, stay.pool) / max(1, load))
            self.expect_end(stay)

    def take_down(self, host, repair_after):
        since, until = self.down.get(host, (self.now, 0))
        self.down[host] = since, max(until, self.now + repair_after)

    # Rule 9.

    def on_fail(self, event):
        self.on_cordon(event)
        for stay in list(self.on_host[event.hosts]):
            self.stop(stay, "failed")

    def on_drain(self, event):
        self.on_cordon(event)
        if event.hosts in self.draining:
            self.evicting.add(event.hosts)
            for stay in self.on_host[event.hosts]:
                self.expect_end(stay)

    def on_person(self, event):
        outage = self.on_cordon(event)
        assert self.needs_person(outage), f"{event}: the host was clear"
        self.visits.append(self.now)
        for stay in list(self.on_host[event.hosts]):
            self.stop(stay, "drained")

    def on_cordon(self, event):
        host = event.hosts
        self.skip_needless_visits(self.now + 1, event)
        outage = self.outages.pop(0)
        assert (outage["at"], outage["kind"], outage["host"]) == (event.time, event.event, host)
        if self.on_host[host]:
            if host not in self.draining:
                self.draining_since[host] = self.now
            self.draining[host] = max(self.draining.get(host, 0), outage["repair_after"])
        else:
            self.take_down(host, outage["repair_after"])
        return outage

    def needs_person(self, outage):
        host = outage["host"]
        return host in self.draining and self.draining_since[host] <= outage["since"]

    def skip_needless_visits(self, before, event=None):
        """A host that needed one would still be draining, or have emptied after that time."""
        while self.outages and (first := self.outages[0])["kind"] == "person":
            made = event and (event.event, event.time, event.hosts) == (
                "person",
                first["at"],
                first["host"],
            )
            if first["at"] >= before or (made and self.needs_person(first)):
                return
            assert not self.needs_person(first), f"{first}: nobody came"
            self.outages.pop(0)

    def on_down(self, event):
        if self.victims:  # a gang that is being evicted may be the last on a cordoned host
            self.emptied.append(event)
            return
        assert self.down[event.hosts][0] == event.time, event

    def on_repair(self, event):
        since, until = self.down.pop(event.hosts)
        assert until == event.time, event
        self.downtime.append((event.hosts, since, until))

    def is_up(self, host):
        return host not in self.down and host not in self.draining

    def find_withheld(self):
        """(host, from, to, parts) that are out of service, on a host that is not down, and idle."""
        record, changes = self.record, defaultdict(lambda: defaultdict(lambda: [0, 0]))
        if not (resizes := [period[edge] for period in record.periods for edge in ("at", "until")]):
            return
        spans = [(h, s.dispatched, s.end, 0, s.each[0]) for s in self.placements for h in s.hosts]
        spans += [(*downtime, 1, 1) for downtime in self.downtime]
        for host, since, until, level, amount in spans:
            changes[host][since][level] += amount
            changes[host][until][level] -= amount
        for host, pool in record.pool_of.items():
            own, used, down = changes[host], 0, 0
            edges = sorted(time for time in {0, record.end, *resizes, *own} if time <= record.end)
            for start, end in itertools.pairwise(edges):
                used, down = used + own[start][0], down + own[start][1]
                parts = pool.gpus_per_host * record.unit - max(used, record.size(host, start))
                if parts and not down:
                    yield host, start, end, parts

    # Rules 3, 4 and 5.

    def has_claim(self, job, stay):
        victim = stay.job
        if not job.funded or victim.pinned or not self.rules.preemption:
            return False
        if not victim.funded or self.rules.evictable == "any":
            return True
        if victim.team == job.team or self.rules.evictable == "priority":
            return victim.priority < job.priority
        usage, pool = self.usage, stay.pool
        is_over = usage.is_over(victim.team, pool, self.now)
        return is_over and usage.outranks(job.team, victim.team, pool, self.now)

    def on_evict(self, event):
        job, stay = self.record.jobs[event.by], self.placed[event.job]
        assert self.now >= stay.protected_until, f"{event}: the victim is protected"
        assert self.has_claim(job, stay), f"{event}: it may not evict this job"
        self.victims.append((event, stay))

    def on_dispatch(self, event):
        job, hosts, pool, each = self.check_request(event)
        victims = [stay for _, stay in self.victims]
        assert all((e.by, e.time) == (job.id, self.now) for e, _ in self.victims), event
        self.victims = []
        assert all(self.fits(host, each, victims) for host in hosts), f"{event}: no room"
        stay = self.new_stay(job, pool, hosts, each, bool(victims))
        for host in hosts:
            assert self.hold_admits(stay, host), f"{event}: it would delay the hold"
        self.check_needless(event, stay, victims)
        self.check_limits(event, job, stay.parts)
        for victim in victims:
            self.stop(victim, "evicted")
        while self.emptied:
            self.on_down(self.emptied.pop())
        if pool.time_slices:
            loads = {gpu: self.on_gpu(hosts[0], gpu) for gpu in range(pool.gpus_per_host)}
            stay.gpu = min(
                (load, n) for n, (on, load) in loads.items() if len(on) < pool.time_slices
            )[1]
        self.place(stay)
        budgets = self.record.budgets
        for branch, cap in budgets.caps[job.team]:
            under = (s for s in self.placed.values() if branch in budgets.paths[s.job.team])
            parts = sum(s.parts for s in under if s.job.funded)
            assert parts <= cap * self.record.unit, f"{event}: past the cap"

    def place(self, stay):
        self.placed[stay.job.id], stay.number = stay, len(self.placements)
        self.placements.append(stay)
        for host in stay.hosts:
            self.on_host[host].append(stay)
        for account in self.usage.charged_for(stay):
            account.begin(stay)
        if stay.pool.time_slices:
            self.share_gpu(stay)
        self.expect_end(stay)

    def check_limits(self, event, job, parts):
        """Before its victims leave, since evicting makes no room under a limit."""
        for limit in job.limits:
            counted = [s.parts for s in self.placed.values() if count_together(limit, job, s.job)]
            assert len(counted) < (limit["max_jobs"] or math.inf), f"{event}: past {limit}"
            most = (limit["max_gpus"] or math.inf) * self.record.unit
            assert sum(counted) + parts <= most, f"{event}: past {limit}"

    def new_stay(self, job, pool, hosts, each, evicts):
        rules, done = self.rules, self.work_kept[job.id]
        saving = min(rules.grace_period, rules.checkpoint_time)
        start = self.now + rules.dispatch_delay + evicts * (rules.eviction_delay + saving)
        if job.id in self.begun and rules.preemption and saving == rules.checkpoint_time:
            start = max(start, self.queued_since[job.id] + saving)
        progress = Progress(self.record, job, pool, start, job.duration - done)
        speed = self.record.speed(job, pool)
        racks = {int(host.split("/")[-1]) // (pool.hosts_per_rack or math.inf) for host in hosts}
        progress.set_speed(self.now, speed * (pool.cross_rack_speed if len(racks) > 1 else 1))
        ends = [time for time, _ in progress.limits()]
        left = (job.estimate or 0) - done
        if self.record.predicts:
            joined = self.queued_since.get(job.id, self.eligible(job))
            ended = [s for s in self.stays if s.ended_by == "finished" and s.end <= joined]
            left = work_left(job, done, [stay.job for stay in ended])
        if left > 1e-6:
            ends.append(progress.time_after(seconds(left, speed)))
        return Stay(self.record, progress, hosts, each, self.now, min(ends))

    def check_request(self, event):
        job, hosts = self.record.jobs[event.job], event.hosts.split("|")
        pool = self.record.pool_of[hosts[0]]
        assert self.eligible(job) <= self.now, f"{event}: it has not arrived, or is blocked"
        assert job.id not in self.seated, f"{event}: it is on a CPU-only host"
        assert job.id not in self.placed and job.id not in self.ended, f"{event}: it is not waiting"
        assert self.give_up_time(job) >= self.now, f"{event}: it should have given up"
        assert all(self.record.pool_of[host] is pool and self.is_up(host) for host in hosts), event
        shape = job.shapes.get(pool)
        assert shape and shape[0] == len(hosts) == len(set(hosts)), f"{event}: the wrong shape"
        return job, hosts, pool, shape[1]

    def check_needless(self, event, stay, victims):
        """With any one victim spared, the job fits nowhere in the pool that no other job holds."""
        if not victims:
            return
        _, held = self.holds.get(stay.pool.name, (None, []))
        hosts = [
            host
            for host in stay.pool.host_names
            if self.is_up(host) and (host not in held or host in stay.hosts)
        ]
        roomy = {host for host in hosts if self.fits(host, stay.each, victims)}
        for spared in victims:
            others = [victim for victim in victims if victim is not spared]
            lost = sum(not self.fits(h, stay.each, others) for h in spared.hosts if h in roomy)
            room = len(roomy) - lost
            assert room < len(stay.hosts), f"{event}: {spared.job.id} is a needless victim"

    def fits(self, host, each, without):
        (parts, cpus, memory), (size, most_cpus, most_memory) = each, self.room(host)
        for stay in self.on_host[host]:
            if stay not in without:
                parts += stay.each[0]
                cpus += stay.each[1]
                memory += stay.each[2]
        return parts <= size and cpus <= most_cpus and memory <= most_memory

    def room(self, host):
        whole = self.record.pool_of[host].room
        return (self.record.size(host, self.now), *whole[1:]) if self.record.periods else whole

    def give_up_time(self, job):
        patient = job.patience is None or job.id in self.begun
        last = math.inf if patient else self.eligible(job) + job.patience
        last = last if job.until is None else min(last, job.until)
        return max(last, self.eligible(job), self.last_stop.get(job.id, 0))

    # Rule 6.

    def on_hold(self, event):
        job, hosts, pool, each = self.check_request(event)
        assert all(self.room(host)[0] >= each[0] for host in hosts), event
        self.check_limits(event, job, len(hosts) * each[0])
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
        """When it is out of the holder's way, since it is estimated to end or can be evicted."""
        if stay.protected_until < stay.estimated_end and self.has_claim(holder, stay):
            return max(self.now, stay.protected_until)
        return max(self.now, stay.estimated_end)

    def gone_by(self, holder, host, time):
        stays = ((self.clear_time(holder, stay), stay) for stay in self.on_host[host])
        return [stay for clear, stay in stays if clear <= time and clear < math.inf]

    def deadline(self, pool):
        holder, hosts = self.holds[pool.name]
        stays = {stay for host in hosts for stay in self.on_host[host]}
        clear = {stay: self.clear_time(holder, stay) for stay in stays}
        return max([self.ready_time(host, holder.shapes[pool][1], clear) for host in hosts])

    def ready_time(self, host, each, clear):
        """When the last stay is gone that cannot remain beside the holder and the later ones."""
        (parts, cpus, memory), (size, most_cpus, most_memory) = each, self.room(host)
        if parts > size:
            return math.inf
        for stay in sorted(self.on_host[host], key=clear.get, reverse=True):
            parts, cpus, memory = parts + stay.each[0], cpus + stay.each[1], memory + stay.each[2]
            if parts > size or cpus > most_cpus or memory > most_memory:
                return clear[stay]
        return self.now

    def hold_admits(self, stay, host):
        holder, hosts = self.holds.get(stay.pool.name, (None, []))
        if host not in hosts:
            return True
        deadline, clear = self.deadline(stay.pool), self.clear_time(holder, stay)
        both = [a + b for a, b in zip(stay.each, holder.shapes[stay.pool][1], strict=True)]
        in_time = clear <= deadline and clear < math.inf
        return in_time or self.fits(host, both, self.gone_by(holder, host, deadline))

    # The other files.

    def compare_files(self):
        record = self.record
        ours = [
            (s.job.id, s.start, s.end, sorted(s.hosts), round(s.gpus, 6), s.ended_by)
            for s in self.stays
        ]
        theirs = [
            (s.job, s.start, s.end, sorted(s.hosts.split("|")), round(s.gpus, 6), s.ended_by)
            for s in record.stays
        ]
        assert sorted(ours) == sorted(theirs), "runs.csv is not what the events lead to"
        self.stays_of, self.doomed = defaultdict(list), set()
        for stay in self.stays:
            self.stays_of[stay.job.id].append(stay)
        assert record.outcomes.keys() == record.jobs.keys()
        for job in record.jobs.values():
            stays, row = self.stays_of[job.id], record.outcomes[job.id]
            running = job.id in self.seated or (stays and stays[-1].ended_by == "horizon")
            status, ends = "running" if running else "waiting", map(self.ended.get, job.after)
            if job.id in self.ended or running:
                pass
            elif dooms := [end[1] for end in ends if end and end[0] != "finished"]:
                self.ended[job.id] = "gave_up", max(job.submit, min(dooms))
                self.doomed.add(job.id)
            elif self.give_up_time(job) < record.end + (not record.horizon):
                self.ended[job.id] = "gave_up", self.give_up_time(job)
            status, ended = self.ended.get(job.id, (status, None))
            assert row.status == status, (row, status)
            seated = job.submit if job.id in self.seated else None
            assert row.first_start == (stays[0].start if stays else seated), row
            assert row.finish == (ended if status == "finished" else None), row
            assert row.preemptions == sum(stay.ended_by == "evicted" for stay in stays), row
            assert row.reason or status != "rejected", row
        if record.horizon is None:
            assert len(self.ended) == len(record.jobs), "the run stopped with jobs left"
        assert record.end == (record.horizon or max(time for _, time in self.ended.values()))
