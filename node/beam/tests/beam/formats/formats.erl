%% Has what older releases write differently: atoms, literals, and updates of tuples in place.
%% Beside it is what OTP 27 and OTP 28 make of it with `erlc +deterministic`.
-module(formats).
-export([main/1]).

-record(point, {x = 0, y = 0, z = 0}).

-spec main(integer()) -> list().
main(N) ->
    Point = #point{x = N},
    [
        'an atom with a name of more than sixteen bytes: åäö',
        {a, [literal, 1.5, 1 bsl 100, <<"binary">>, #{key => "value"}]},
        moved(Point, N),
        updated(erlang:make_tuple(N, 0), N),
        [F(N) || F <- [fun(X) -> X * N end, fun erlang:abs/1]],
        fields(<<N:4, 1:12/little, "abc", N/utf8, (N / 2)/float>>),
        #{K => V + N || K := V <- #{a => 1}},
        try N div (N - 5) catch error:Why -> Why end,
        receive never -> N after 0 -> timeout end
    ].

moved(Point, N) -> Point#point{y = N, z = N + 1}.

updated(Tuple, N) when tuple_size(Tuple) >= 3 ->
    setelement(1, setelement(2, setelement(3, Tuple, N), [N]), {N}).

fields(<<A:4, B:12/little, "abc", C/utf8, D/float>>) -> {A, B, C, D}.
