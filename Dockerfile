FROM python:3.11-slim AS build
RUN python -m venv /opt/serenlab
ENV PATH=/opt/serenlab/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
# The dependencies first, so that a change to the code does not download torch again.
COPY pyproject.toml constraints.txt ./
RUN python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' > /tmp/requirements.txt \
 && pip install --constraint constraints.txt --requirement /tmp/requirements.txt
COPY . .
ARG EXTRAS=""
RUN pip install --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 serenlab && install -d -o serenlab -g serenlab -m 700 /data
COPY --from=build /opt/serenlab /opt/serenlab
ENV PATH=/opt/serenlab/bin:$PATH SERENLAB_HOME=/data PYTHONUNBUFFERED=1
USER serenlab
WORKDIR /data
EXPOSE 8000
CMD ["serenlab", "web", "--bind", "0.0.0.0:8000"]
