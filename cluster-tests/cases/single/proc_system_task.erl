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
    Live ! stop.

ask(Pid, Priority, Task) ->
    try erts_internal:request_system_task(Pid, Priority, Task) of
        ok -> receive {_, id, _} = Answer -> Answer end
    catch error:Why -> Why
    end.
