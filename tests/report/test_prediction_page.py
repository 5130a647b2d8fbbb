from samples import write_clip

import speckseg


def test_a_prediction_has_a_report(opened, frame_model, pictures, tmp_path):
    done = speckseg.predict(frame_model, pictures, tmp_path, report=True)
    assert opened(tmp_path).inner_text("h1") == f"Marks {done.lesions} lesions in 20 of 20 cases."


def test_a_videos_timeline_leads_to_each_tracks_best_frame(opened, frame_model, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", [0, 40, 80])
    speckseg.predict(frame_model, clip, tmp_path / "out")
    speckseg.predict(frame_model, clip, tmp_path / "out", report=True, resume=True)
    tracks = len((tmp_path / "out/clip/tracks.csv").read_text().splitlines()) - 1
    page = opened(tmp_path / "out")
    anchors = [link.get_attribute("href") for link in page.locator(".timeline a").all()]
    assert [page.locator(f"{anchor} img").count() for anchor in anchors] == [1] * tracks
    assert (tmp_path / "out" / page.locator("td a").first.get_attribute("href")).is_file()

    speckseg.predict(frame_model, clip, tmp_path / "out", report=True, resume=True, min_size=1e6)
    assert "Marks 0 tracks in 3 frames." in (tmp_path / "out/report.html").read_text()
