-- Slurm starts a new job at once if there is room, before gpuyard has seen it. This gives each
-- new job a begin time a little ahead, and a mark by which gpuyard knows that it may bring that
-- forward. Without gpuyard, the job is only this much later.
--
-- Put it beside slurm.conf with JobSubmitPlugins=lua, or merge it into the file that is there.
local DELAY_S = 20
local PARTITION = nil -- a name confines it to the jobs that ask for that partition

function slurm_job_submit(job, partitions, uid)
    local asked = (job.tres_per_node or "") .. (job.tres_per_job or "") .. (job.tres_per_task or "")
    local steered = asked:find("gpu") and (PARTITION == nil or job.partition == PARTITION)
    if steered and (job.begin_time or 0) == 0 and not job.dependency and not job.reservation then
        job.begin_time = os.time() + DELAY_S
        local mark = string.format("gpuyard-gate=%d", job.begin_time)
        job.admin_comment = job.admin_comment and job.admin_comment .. " " .. mark or mark
    end
    return slurm.SUCCESS
end

function slurm_job_modify(request, job, partitions, uid)
    return slurm.SUCCESS
end
