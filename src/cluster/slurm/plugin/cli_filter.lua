-- gpulot's submit filter: turns --gpu-mem=SIZE into --gres=shard:N.
--
-- gpulot's SPANK plugin adds the option and works out N. Copy this file beside slurm.conf, or,
-- if the site has a cli_filter.lua already, call it from there:
--
--     local gpulot_filter = dofile("/usr/local/lib/gpulot/cli_filter.lua")  -- before your functions
--     if gpulot_filter(options) ~= slurm.SUCCESS then return slurm.ERROR end  -- in your pre_submit

local function refuse(reason)
    slurm.log_error("%s", "--gpu-mem asks for a share of one GPU on each node; " .. reason)
    return slurm.ERROR
end

local function is_set(value)
    return value ~= nil and value ~= "" and value ~= "0"
end

local function gpu_mem_to_shards(options)
    local plugin = (options["spank"] or {})["gpulot"] or {}
    local shards = os.getenv("GPULOT_FILTER_SHARDS")
    if not plugin["gpu-mem"] or not shards then
        return slurm.SUCCESS
    end
    for _, name in ipairs({"gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task"}) do
        if is_set(options[name]) then
            return refuse("leave out --" .. name)
        end
    end

    -- The share takes the place of one GPU or of other shards, and keeps their type.
    local kept, kind = {}, ""
    for item in (options["gres"] or ""):gmatch("[^,]+") do
        item = item:gsub("^gres[:/]", "")
        local name, rest = item:match("^([^:=]*)(.*)$")
        name = name:lower()
        if name == "gpu" or name == "shard" then
            local count = rest:match("[:=](%d+)$")
            if name == "gpu" and count and tonumber(count) > 1 then
                return refuse("--gres=" .. item .. " asks for more")
            end
            kind = count and rest:sub(1, -#count - 2) or rest
        elseif name ~= "none" then
            kept[#kept + 1] = item
        end
    end
    kept[#kept + 1] = "shard" .. kind .. ":" .. shards
    options["gres"] = table.concat(kept, ",")
    return slurm.SUCCESS
end

function slurm_cli_setup_defaults()
    return slurm.SUCCESS
end

function slurm_cli_pre_submit(options)
    return gpu_mem_to_shards(options)
end

function slurm_cli_post_submit()
    return slurm.SUCCESS
end

return gpu_mem_to_shards
