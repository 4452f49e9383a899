-module(main).
-export([main/0]).
-define(SIZE, 100).

main() ->
    io:format("~b~n", [sum(0, ?SIZE)]).

sum(First, 1) ->
    First;
sum(First, Count) ->
    {Parent, Half} = {self(), Count div 2},
    spawn(fun() -> Parent ! sum(First, Half) end),
    spawn(fun() -> Parent ! sum(First + Half, Count - Half) end),
    receive A -> receive B -> A + B end end.
