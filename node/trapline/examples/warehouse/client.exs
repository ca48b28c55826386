# Uses the Rust server in main.rs, which says how to run both.

defmodule Warehouse.Item do
  defstruct [:name, :count, :note]
end

defmodule Prices do
  @moduledoc "Rust calls this server, and applies `format/1`."
  use GenServer

  @spec format(non_neg_integer) :: String.t()
  def format(cents), do: "€#{div(cents, 100)}.#{String.pad_leading("#{rem(cents, 100)}", 2, "0")}"

  @impl true
  def init(prices), do: {:ok, prices}

  @impl true
  def handle_call({:price, name}, {caller, _}, prices) do
    IO.puts("called back by #{node(caller)} about #{name}")
    {:reply, Map.fetch!(prices, name), prices}
  end
end

defmodule Client do
  alias Warehouse.Item

  @rust :"rust@127.0.0.1"
  @warehouse {:warehouse, @rust}

  @spec run() :: :ok
  def run do
    :pong = Node.ping(@rust)
    IO.inspect(:erpc.call(@rust, :warehouse, :boxes, [25, 12]), label: "boxes")

    GenServer.cast(@warehouse, %Item{name: "crème", count: 12})
    IO.inspect(GenServer.call(@warehouse, {:find, "crème"}), label: "found")

    {:ok, _} = GenServer.start_link(Prices, %{"crème" => 250}, name: Prices)
    IO.inspect(GenServer.call(@warehouse, {:value, "crème"}), label: "value")

    first = server()
    monitor = Process.monitor(first)
    spawn(fn -> GenServer.call(@warehouse, {:share, "crème", 0}) end)

    receive do
      {:DOWN, ^monitor, :process, ^first, reason} -> IO.inspect(reason, label: "crashed")
    end

    IO.inspect(server() != first, label: "restarted")
    IO.inspect(GenServer.call(@warehouse, {:find, "crème"}), label: "found")
    :ok
  end

  # The name is free for a moment between a crash and the restart.
  defp server do
    with :undefined <- :erpc.call(@rust, :erlang, :whereis, [:warehouse]) do
      Process.sleep(10)
      server()
    end
  end
end

Client.run()
