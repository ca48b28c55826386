%% A system task is answered with a message, whether or not its process lives.
-module(proc_system_task).
-export([main/0]).

main() ->
    Live = spawn(fun() -> receive stop -> ok end end),
    {Dead, Monitor} = spawn_monitor(fun() -> ok end),
    receive {'DOWN', Monitor, _, _, _} -> ok end,
    Tasks = [{garbage_collect, id, major}, {check_process_code, id, lists}, {system_task_test, id}],
    [io:format("~p~n", [[ask(Pid, normal, Task) || Pid <- [Live, self(), Dead]]]) || Task <- Tasks],
    io:format("~p~n", [[ask(Live, urgent, hd(Tasks)), ask(Live, low, {nonsense, id}), ask(Live, low, x)]]),
    Live ! stop,
    while_outranked().

%% The requester doesn't wait, and a task of a low priority runs after those of a higher one.
while_outranked() ->
    process_flag(priority, max),
    Self = self(),
    Idle = spawn(fun() -> Self ! ready, receive stop -> ok end end),
    receive ready -> ok end,
    erlang:system_flag(multi_scheduling, block),
    Priorities = [low, normal, high, normal, max],
    [erts_internal:request_system_task(Idle, P, {system_task_test, P}) || P <- Priorities],
    io:format("~p~n", [[receive {system_task_test, P, true} -> P end || _ <- Priorities]]),
    erlang:system_flag(multi_scheduling, unblock),
    Idle ! stop.

ask(Pid, Priority, Task) ->
    try erts_internal:request_system_task(Pid, Priority, Task) of
        ok -> receive {_, id, _} = Answer -> Answer end
    catch error:Why -> Why
    end.
