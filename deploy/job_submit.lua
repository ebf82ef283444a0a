-- Slurm starts a new job at once if there is room, before gpuyard has seen it. This puts each new
-- GPU job behind gpuyard's gate as it is submitted, by adding the license that gpuyard reserves.
-- While no daemon is applying, there is no such reservation, and jobs are left as they are.
--
-- Put it beside slurm.conf with JobSubmitPlugins=lua, or merge it into the file that is there.

local NO_VAL = 4294967294

local function gate_of(job, partitions)
    local partition = job.partition
    for name, each in pairs(partitions) do
        if not partition and each.flag_default == 1 then
            partition = name
        end
    end
    local own = partition and slurm.reservations["gpuyard-" .. partition:lower()]
    return own or slurm.reservations["gpuyard"]
end

function slurm_job_submit(job, partitions, uid)
    local asked = (job.tres_per_node or "") .. (job.tres_per_job or "") .. (job.tres_per_task or "")
        .. (job.tres_per_socket or "")
    local licenses = job.licenses or ""
    -- A choice of licenses ("a|b") cannot be combined with another.
    if not asked:find("gpu") or job.reservation or licenses:find("|") then
        return slurm.SUCCESS
    end
    -- From Slurm 23.02, only the first part of a heterogeneous job may ask for a license.
    local part = job.het_job_offset or 0
    if part ~= 0 and part ~= NO_VAL then
        return slurm.SUCCESS
    end
    local gate = gate_of(job, partitions)
    if gate and gate.licenses and gate.end_time > os.time() then
        job.licenses = (licenses == "" and "" or licenses .. ",") .. gate.licenses:match("^[^:]+")
    end
    return slurm.SUCCESS
end

function slurm_job_modify(request, job, partitions, uid)
    return slurm.SUCCESS
end
