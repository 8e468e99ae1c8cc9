# Start from whatever image your job needs.
ARG BASE=alpine:3
FROM $BASE
# One static file, which runs on any Linux image.
COPY --from=harelane /harelane /harelane
COPY count-words.sh /
USER 65532:65532
ENV CONSUMER_ADDR=:8081
HEALTHCHECK --interval=5s --start-period=30s CMD ["/harelane", "health"]
ENTRYPOINT ["/harelane"]
CMD ["consumer", "--", "/count-words.sh"]
