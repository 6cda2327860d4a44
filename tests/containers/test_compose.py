from browser import chromium_page


def test_the_mlflow_ui_shows_the_charts_the_verdict_and_the_report(project, stack):
    ran = stack.compose("run", "--rm", "-T", "train")
    assert ran.returncode == 23, ran.stderr
    client = project.mlflow(stack.uri)
    [run] = client.search_runs([client.get_experiment_by_name("examples").experiment_id])
    address = f"{stack.uri}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"
    with chromium_page() as page:
        page.goto(address)
        page.get_by_text("Leak: memory grows by").first.wait_for()
        page.get_by_text("fitguard.verdict").first.wait_for()
        page.screenshot(path=project.folder / "overview.png")

        page.goto(f"{address}/model-metrics")
        page.get_by_placeholder("Search metric charts").fill("memory/(live|rss|anonymous)")
        page.get_by_text("live_mib", exact=True).first.wait_for()
        page.wait_for_function("document.querySelectorAll('.js-plotly-plot .js-line').length >= 3")
        page.screenshot(path=project.folder / "charts.png")

        page.goto(f"{address}/artifacts/fitguard/report.html")
        page.frame_locator("iframe").get_by_text("memory grows by").first.wait_for()
        page.screenshot(path=project.folder / "report.png")
