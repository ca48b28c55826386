%% Calls whose input takes many slices. Each gives a digest of its result, and whether another
%% process had a turn meanwhile.
-module(long).
-export([run/0]).

-spec run() -> [{atom(), non_neg_integer(), boolean()}].
run() ->
    Text = <<(binary:copy(<<"abcabd,">>, 60000))/binary, "needle">>,
    Zeros = binary:copy(<<"0">>, 100000),
    Pairs = [{N * 7919 rem 20011, N} || N <- lists:seq(1, 25000)],
    Map = maps:from_list(Pairs),
    Odd = maps:from_list([{2 * Key + 1, odd} || {Key, _} <- Pairs]),
    Bits = [[<<N:11>>, N rem 256] || {N, _} <- Pairs],
    Packed = [zlib:Function(Text) || Function <- [compress, gzip, zip]],
    Large = binary:copy(Text, 8),
    Calls = [
        {binary, copy, [<<"abcde">>, 500001]},
        {binary, copy, [Large]},
        {binary, match, [Large, <<"needleneedle">>]},
        {binary, matches, [Large, <<"needleabc">>]},
        {binary, matches, [Text, [<<"d,a">>, <<"d,abca">>, <<"needle">>]]},
        {binary, split, [Text, <<",">>, [global]]},
        {binary, longest_common_prefix, [[Text, Large]]},
        {binary, longest_common_suffix, [[Text, Large]]},
        {erlang, binary_to_float, [<<Zeros/binary, "1.5">>]},
        {erlang, binary_to_integer, [<<Zeros/binary, "15">>]},
        {erlang, bitstring_to_list, [<<Zeros/binary, 1:1>>]},
        {erlang, integer_to_list, [3 bsl 100000]},
        {erlang, list_to_bitstring, [[Bits, Text | <<1:3>>]]},
        {erlang, phash, [{Text, Map, Bits}, 1 bsl 32]},
        {erlang, phash2, [{Text, Map, Bits}]},
        {maps, from_keys, [Pairs, value]},
        {maps, from_list, [Pairs]},
        {maps, merge, [Map, Odd]},
        {unicode, bin_is_7bit, [Large]}
        | [{zlib, F, [Data]} || F <- [uncompress, gunzip, unzip] && Data <- Packed]
    ],
    [watch(Module, Function, Args) || {Module, Function, Args} <- Calls].

watch(Module, Function, Args) ->
    {module, _} = code:ensure_loaded(Module),
    {Self, Tag} = {self(), make_ref()},
    true = erlang:yield(),
    _ = spawn(fun() -> Self ! Tag end),
    Result = apply(Module, Function, Args),
    GaveWay =
        receive
            Tag -> true
        after 0 -> false
        end,
    {Function, erlang:phash2(Result), GaveWay}.
