%% A large heap doesn't grow to many times its live terms just because they all survive.
-module(heap_in_proportion).
-export([main/0]).

main() ->
    Tuples = grow(20, []),
    Live = lists:sum([tuple_size(Tuple) || Tuple <- Tuples]),
    io:format("~p~n", [{Live, get(largest) < 2 * Live}]).

grow(0, Tuples) -> Tuples;
grow(N, Tuples) ->
    {heap_size, Words} = process_info(self(), heap_size),
    put(largest, case get(largest) of undefined -> Words; Largest -> max(Largest, Words) end),
    grow(N - 1, [erlang:make_tuple(300000, N) | Tuples]).
