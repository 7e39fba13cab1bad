# UNTESTED: no container engine has built this file. See docs/operations.md.
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/towpath \
 && /opt/towpath/bin/pip install --no-cache-dir --constraint requirements.lock ".[asn1,cluster,kafka,postgres,s3,sftp,sql,sso]"

FROM python:3.11-slim
COPY --from=build /opt/towpath /opt/towpath
# A new volume takes the owner and mode of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home towpath \
 && install -d -o towpath -g towpath -m 0700 /var/lib/towpath /data /spool /certificates
ENV PATH=/opt/towpath/bin:$PATH TOWPATH_HOME=/var/lib/towpath TOWPATH_LOG_FORMAT=json
USER 10001:10001
WORKDIR /data
EXPOSE 8642
ENTRYPOINT ["towpath"]
CMD ["--help"]
