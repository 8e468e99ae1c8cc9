require "bunny"

connection = Bunny.new(ENV.fetch("AMQP_URL")).start
channel = connection.create_channel
channel.confirm_select
queue = channel.queue("trip", durable: true)
queue.publish("there and back", persistent: true)
abort "not confirmed" unless channel.wait_for_confirms
bodies = Queue.new
queue.subscribe { |_delivery, _properties, body| bodies << body }
puts "received: #{bodies.pop}"
connection.close
