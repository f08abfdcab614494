FROM python:3.13-slim

ARG EXTRAS=postgres
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[$EXTRAS]" \
    && rm -r /src \
    && useradd --system --uid 10001 --create-home --home-dir /data kickoff

USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/healthz')"]
ENTRYPOINT ["kickoff"]
CMD ["serve", "--host", "0.0.0.0"]
