%% Once a process is said to be dead, it writes nothing more, and its name and its tables are free.
-module(runs_after_dead).
-export([main/0]).

main() ->
    Tests = [{is_process_alive, fun(Pid) -> false = is_process_alive(Pid) end},
             {process_info, fun(Pid) -> undefined = process_info(Pid, status) end}],
    [io:format("~w: ~w~n", [Name, lists:usort([round(Test, N) || N <- lists:seq(1, 200)])])
     || {Name, Test} <- Tests].

round(Test, N) ->
    {Self, Shared} = {self(), ets:new(shared, [public])},
    {Pid, Ref} = spawn_monitor(fun() ->
        register(worker, self()),
        ets:new(own, [named_table]),
        Self ! ready,
        (fun Loop() -> ets:insert(Shared, {owner, worker}), Loop() end)()
    end),
    receive ready -> lists:seq(1, 20 * N) end,
    exit(Pid, kill),
    Test(Pid),
    ets:insert(Shared, {owner, nobody}),
    Held = {whereis(worker), ets:whereis(own) =/= undefined},
    receive {'DOWN', Ref, _, _, _} -> ok end,
    [{owner, Owner}] = ets:take(Shared, owner),
    ets:delete(Shared),
    {Owner, Held}.
