"""The child processes in which guarded tests run under mutations.

One child changes the world around each render (`trial`). Others are each born into a different
world and render once (`restarts`). The parent starts them (`rounds`) and keeps only verdicts.
"""
