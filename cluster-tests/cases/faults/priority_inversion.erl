%% schedulers: 1
%% A max-priority watchdog acts on runnable normal processes while high ones keep the schedulers busy.
-module(priority_inversion).
-export([main/0]).
main() ->
    io:format("start~n"),
    process_flag(priority, max),
    Spin = fun Loop() -> Loop() end,
    Jobs = [{process_info, fun(P) -> process_info(P, [message_queue_len, reductions, memory]) end},
            {garbage_collect, fun erlang:garbage_collect/1},
            {suspend, fun erlang:suspend_process/1}],
    Targets = [spawn(Spin) || _ <- Jobs],
    timer:sleep(10),
    High = [spawn_opt(Spin, [{priority, high}]) || _ <- lists:seq(1, 2 * erlang:system_info(schedulers))],
    timer:sleep(50),
    Results = [{Name, within(fun() -> Job(P) end)} || {{Name, Job}, P} <- lists:zip(Jobs, Targets)],
    [exit(P, kill) || P <- High ++ Targets],
    [io:format("~w ~w~n", [Name, Result]) || {Name, Result} <- Results].
within(Fun) ->
    {Pid, Ref} = spawn_opt(Fun, [monitor, {priority, max}]),
    receive {'DOWN', Ref, _, _, _} -> done after 1000 -> exit(Pid, kill), blocked end.
