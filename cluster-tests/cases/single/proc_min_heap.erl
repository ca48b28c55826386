%% A heap is at least as large as min_heap_size asks, before a collection and after.
-module(proc_min_heap).
-export([main/0]).

main() ->
    Self = self(),
    spawn_opt(fun() -> Self ! [is_large(), garbage_collect(), is_large()] end, [{min_heap_size, 10000}]),
    receive Spawned -> io:format("~w~n", [Spawned]) end,
    process_flag(min_heap_size, 10000),
    garbage_collect(),
    io:format("~w~n", [is_large()]).

is_large() ->
    {heap_size, Words} = process_info(self(), heap_size),
    Words > 10000.
