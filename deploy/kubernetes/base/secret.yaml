# There is no default password: pods wait until you add RABBIT_PASSWORD and API_KEYS, and for
# RabbitMQ also ERLANG_COOKIE. Applying this file again keeps the keys that you added.
apiVersion: v1
kind: Secret
metadata:
  name: harelane
stringData:
  RABBIT_USER: harelane
